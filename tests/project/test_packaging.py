"""Installed outside the checkout, sqltree trains and exports."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")

# Run as Python starts, so that the command gets only what a plain install brings.
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "polars", "psycopg", "pyarrow", "pyspark", "pytz"]))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_in(package):
    files = (file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(package) for file in files}


def as_wheel(project):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", "dist", ".", cwd=project)
    return next(project.glob("dist/sqltree-*.whl"))


def as_git_url(project):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "--message", "Copy the project"]):
        run(*git, *step, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_install_is_whole_and_trains_and_exports(tmp_path, package):
    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(ROOT / "sqltree", project / "sqltree", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    run(*PIP, "install", *OFFLINE, "--target", site, package(project))
    assert files_in(site / "sqltree") == files_in(project / "sqltree")

    shutil.rmtree(project)
    (site / "sitecustomize.py").write_text(WITHOUT_EXTRAS)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import sqltree; print(sqltree.__file__)", **there).startswith(str(site))
    command, penguins = site / "bin" / "sqltree", ROOT / "examples" / "penguins.csv"
    assert "Gentoo" in run(command, "fit", penguins, "--target", "species", "-o", "tree.json", **there)
    assert run(command, "export", "tree.json", "--dialect", "postgres", **there).startswith("CASE")
    assert "</html>" in run(command, "show", "tree.json", "--format", "html", **there)
