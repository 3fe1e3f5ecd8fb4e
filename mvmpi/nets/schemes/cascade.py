"""`code`, with p asking for other views only while it is unsure."""

from mvmpi.nets.schemes.code import Code


class Cascade(Code):
    protocol = "poll"
    runs_on = "code"
