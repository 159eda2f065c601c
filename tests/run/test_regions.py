"""The part of an output that a finding names as wrong."""

import pytest
import torch

from validator.run.referee.regions import Region

ROW, COLUMN = torch.meshgrid(torch.arange(64), torch.arange(100), indexing="ij")
FLAT = ROW * 100 + COLUMN
COIN = torch.rand(64, 100, generator=torch.Generator().manual_seed(0)) < 0.6


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (ROW >= 48, "output[48:, :]"),
        (COLUMN == 99, "output[:, 99]"),
        (ROW % 2 == 1, "output[1::2, :]"),
        (COLUMN % 32 >= 16, "output[:, 16:32 and again every 32]"),
        (FLAT >= 1, "elements 1 to 6,399 of the flattened output"),
        ((FLAT >= 256) & COIN | (FLAT == 256) | (FLAT == 6399), "elements 256 to 6,399 of the flattened output"),
        ((FLAT >= 2) & COIN, ""),
        (FLAT % 331 == 7, ""),
        (FLAT >= 0, ""),
    ],
)
def test_a_part_is_named_only_if_chance_does_not_explain_it(wrong, words):
    region = Region(wrong.shape, wrong.device)
    for places in wrong.flatten().nonzero().flatten().split(1000):
        region.add(places)
    assert region.describe() == words
