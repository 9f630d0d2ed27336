import re

import pytest
import slicer

from support.phantoms import save_patients


@pytest.mark.parametrize(
    ("page", "made"), [("console", "mine.safetensors"), ("command-line", "out/fbp.nii.gz")]
)
def test_the_recipes_run(module, root, tmp_path, monkeypatch, page, made):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slicer.util, "getModuleLogic", {"GloReDiSlicer": module.logic}.get)
    save_patients(tmp_path / "cases", 1, 1)
    save_patients(tmp_path / "my-scans", 2, 1)
    names = {"slicer": slicer}
    for recipe in re.findall(
        r"```python\n(.*?)```", (root / "docs" / f"{page}.md").read_text("utf-8"), re.S
    ):
        exec(recipe.replace("minutes=60", "steps=1, size=32"), names)
    assert (tmp_path / made).is_file()


def test_every_link_and_picture_exists(root):
    pages = [root / "README.md", *(root / "docs").glob("*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []
