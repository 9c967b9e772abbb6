import csv
import io
import shutil
import zipfile

from retentia.cli import main
from retentia.shared.results.result import Result
from support.data import write_npz
from support.plugins import EXAMPLE


def test_the_example_gives_a_plug_in_its_row_and_the_papers_figures_reach_the_exports(tmp_path, capsys, registry):
    file = shutil.copytree(EXAMPLE.parent / "seq_mnist", tmp_path / "example") / "experiment.yaml"
    source, out, bundle = (
        write_npz(tmp_path / "digits.npz", classes=10, train=4),
        tmp_path / "out",
        tmp_path / "paper.zip",
    )
    smaller = {
        "source: mnist": f"source: {source}",
        "finetune, lwf, si, agem, icarl, er, der, derpp": "er",
        ", 1, 2, 3, 4": "",
    }
    for old, new in (smaller | {"memory: 200": "memory: 20"}).items():
        file.write_text(file.read_text().replace(old, new))
    assert main(["run", str(file), "--out", str(out), "--slots", "1"]) == 0
    assert "| Acc | Last | Average | Task-IL |" in capsys.readouterr().out

    assert main(["bundle", str(out), "--out", str(bundle)]) == main(["verify", str(bundle)]) == 0
    with zipfile.ZipFile(bundle) as files:
        rows = list(csv.DictReader(io.StringIO(files.read("table.csv").decode())))
        latex, figure = files.read("table.tex").decode(), files.read("figures/classes.svg")
    own, er = (Result.model_validate_json(path.read_bytes()) for path in sorted(out.glob("runs/*/result.json")))
    assert [float(row["average_acc_mean"]) for row in rows] == [er.average_acc, own.average_acc]
    assert f"ER + class means & 1 & {own.acc:.2f} & {own.last_acc:.2f} & {own.average_acc:.2f}" in latex
    assert b"Classes seen" in figure
