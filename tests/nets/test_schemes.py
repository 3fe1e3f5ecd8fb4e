import pytest
import torch

from mvmpi.model import Backbone, Sizes
from mvmpi.nets.scheme import Layout
from mvmpi.nets.schemes import SCHEMES


def build(name, classes=5):
    torch.manual_seed(0)
    return SCHEMES[name](Layout(Backbone("any", "cut", 3, 4), classes, Sizes(16, 2, 2))).eval()


def test_esafs_by_hand():
    significance = torch.tensor([[[1.0, 5, 2], [3, 5, 8], [3, 2, 5]]])
    winners, s_avg = build("esafs").decide(significance, torch.ones(3))
    assert winners.tolist() == [[1, 0, 1]]
    assert s_avg.tolist() == [[2, 3.5, 3.5]]
    winners, s_avg = build("esafs").decide(significance, torch.tensor([3.0, 1, 1]))
    assert winners.tolist() == [[0, 0, 1]]
    assert s_avg.tolist() == [[3, 3.5, 3.5]]


@pytest.mark.parametrize("name, f_cond", [("mrvp-avg", [-2, 3]), ("mrvp-max", [-1, 4])])
def test_mrvp_by_hand(name, f_cond):
    summaries = torch.tensor([[[-1.0, 2, 0.1], [9, 9, 0.7], [-3, 4, 0.2]]])
    dominant, digest = build(name).decide(summaries, torch.ones(3))
    assert (dominant.item(), digest.tolist()) == (1, [f_cond])
    assert build(name).decide(summaries[:, :1], torch.ones(1))[1].tolist() == [[0, 0]]


def test_a_tied_vote_goes_by_the_logits_of_p():
    vote, maps = build("vote"), torch.rand(1, 3, 4)
    worst, _, second, _, best = vote.own_logits(maps)[0].argsort().tolist()
    votes = torch.tensor([best, worst, worst, second, second]).view(1, 5, 1).float()
    shares = vote.classify(maps, votes)[0].softmax(dim=1)[0]
    assert shares.argmax() == second
    assert shares.max().item() == pytest.approx(0.4, abs=1e-5)


def test_a_vote_takes_two_bytes_past_256_classes():
    assert (build("vote", 256).summary_bits, build("vote", 257).summary_bits) == (8, 16)


def test_on_a_grid_a_code_is_the_classes_words_blended_by_their_likelihood():
    code = SCHEMES["code"](Layout(Backbone("any", "cut", 3, 4, grid=2), 3, Sizes(16, 2, 2))).eval()
    code.words.data = 99 * torch.tensor([[1.0, -1, 1, -1], [1, 1, -1, -1], [-1, -1, 1, 1]])
    code.encoder[-1].weight.data.zero_()
    code.encoder[-1].bias.data = torch.tensor([0.8, 0.2, 0]).log()
    assert code.summarise(torch.rand(1, 3, 4)).tolist() == [[15, 3, 12, 0]]
