import json
import re

import pytest
import torch
from skimage import data

from drffn_arch.bench import recipe
from drffn_arch.bench.plain import PlainDRFFN
from drffn_arch.cli.bench import main
from drffn_arch.errors import UserError
from drffn_arch.imaging import write_image
from drffn_arch.network import DRFFN, DRFFN_L


@pytest.mark.parametrize("kind", [DRFFN, DRFFN_L])
def test_the_baseline_is_the_same_network(kind):
    ours, plain, image = kind(), PlainDRFFN(light=kind is DRFFN_L), torch.rand(1, 3, 5, 6)
    plain.load_state_dict(dict(ours.named_parameters()))
    torch.testing.assert_close(plain(image), ours(image))


def test_the_result_file_holds_both_sides_of_each_ratio_and_is_kept(tmp_path):
    arguments = ["data", "--quick", "-o", str(tmp_path / "bench.json")]
    main(arguments)
    results = json.loads((tmp_path / "bench.json").read_text())["results"]
    assert len(results) == 4
    for result in results:
        values = result["values"]
        assert result["ratios"] == {name: values[name] / values["drffn"] for name in values.keys() - {"drffn"}} != {}
    with pytest.raises(UserError, match="exists"):
        main(arguments)


def test_the_race_against_the_peer_reports_both_sides(tmp_path, monkeypatch):
    write_image(tmp_path / "cat.png", data.chelsea()[:160, :160].copy())
    monkeypatch.setattr(recipe, "PEER_STEPS", 3)
    monkeypatch.setattr(recipe, "SHARES", [2])
    main(["--recipe", str(tmp_path), str(tmp_path), "-o", str(tmp_path / "race.json")])
    (result,) = json.loads((tmp_path / "race.json").read_text())["results"]
    assert result["ratios"] == {"tuned peer": 0.5} and re.search(r"to \d\d\.\d\d dB, .* the peer's \d", result["case"])
