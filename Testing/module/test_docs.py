import re

import pytest
import slicer

from support.phantoms import save_patients


def recipes(root, page):
    text = (root / "docs" / f"{page}.md").read_text("utf-8")
    return "".join(re.findall(r"```python\n(.*?)```", text, re.S))


@pytest.fixture
def cases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_patients(tmp_path / "cases", 1, 1)
    save_patients(tmp_path / "my-scans", 2, 1)


def test_the_consoles_recipes_run(app, module, root, cases, tmp_path, monkeypatch):
    monkeypatch.setattr(slicer.util, "getModuleLogic", {"GloReDiSlicer": module.logic}.get)
    module.logic.parameters["preview"] = False
    exec(recipes(root, "console").replace("minutes=60", "steps=1, size=32"), {"slicer": slicer})
    assert (tmp_path / "mine.safetensors").is_file()
    assert (tmp_path / "talk.png").is_file()


def test_the_command_lines_recipes_run(app, root, cases, tmp_path):
    app.runPython("-c", recipes(root, "command-line"))
    assert (tmp_path / "out" / "fbp.nii.gz").is_file()


def test_every_link_and_picture_exists(root):
    pages = [root / "README.md", *(root / "docs").glob("*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []
