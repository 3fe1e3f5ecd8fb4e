"""Enhanced `safs`: CNN2 also gets s_avg, each map's mean significance in the views that lost it."""

from mvmpi.nets.schemes.safs import Safs


class Esafs(Safs):
    uses_digest = True
