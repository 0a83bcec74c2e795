"""The links, commands and names in the docs exist. `test_examples` runs the examples."""

import pkgutil
import re
from dataclasses import fields

import pytest
import typer

from courtside.cli import app
from courtside_core.records import Commentary, Shot
from courtside_core.versions import FORMAT_VERSIONS
from tests.docs.pages import PAGES, ROOT, SHELL_LANGUAGES, iter_commands, read_code_blocks

COMMANDS = typer.main.get_command(app).commands
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


def is_link_valid(label, path, anchor):
    """Return whether `path` exists, has the heading `anchor`, and defines `label` if that is a name."""
    if not path.is_file():
        return path.is_dir()
    if anchor:
        headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    if path.suffix == ".py" and (name := re.fullmatch(r"`(\w+)`", label)):
        definition = rf"^( *def|class) {name[1]}\b|^{name[1]}(:.*)? ="
        return bool(re.search(definition, path.read_text(encoding="utf-8"), re.M))
    return True


def test_links_resolve_to_file_heading_or_definition():
    links = [
        (label, page.parent / (target or page.name), anchor)
        for page in [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
        for label, target, anchor in re.findall(
            r"\[([^]]+)\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        )
    ]
    assert links
    assert [link for link in links if not is_link_valid(*link)] == []


def test_source_files_refer_only_to_existing_pages():
    packages = [path.parent for path in ROOT.glob("*/__init__.py")]
    paths = [
        path for package in packages for path in package.rglob("*") if path.suffix in (".py", ".md", ".yaml")
    ]
    pages = {
        page for path in paths for page in re.findall(r"docs/[\w-]+\.md", path.read_text(encoding="utf-8"))
    }
    assert pages
    assert [page for page in pages if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_commands_parse(page):
    for language, script in read_code_blocks(page):
        for program, *arguments in iter_commands(script) if language in SHELL_LANGUAGES else ():
            if program == "courtside":
                COMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])
    # An inline command may omit its arguments, so only its options are checked.
    for name, rest in re.findall(r"`courtside ([a-z]+)([^`]*)`", page.read_text(encoding="utf-8")):
        options = {
            option for param in COMMANDS[name].params for option in (*param.opts, *param.secondary_opts)
        }
        assert set(re.findall(r"(?<!\S)--[\w-]+", rest)) <= options | {"--help"}, f"courtside {name}{rest}"


def test_reference_lists_every_command_field_and_format():
    assert set(re.findall(r"^\| \[`(\w+)", REFERENCE, re.M)) == COMMANDS.keys()
    for record in (Shot, Commentary):
        row = re.search(rf"^\| {record.__name__} .*", REFERENCE, re.M)[0]
        assert re.findall(r"`(\w+)`", row) == [field.name for field in fields(record)]
    versions = re.findall(r"^\| `([a-z ]+)` \| (\d+) \|", REFERENCE, re.M)
    assert {name: int(version) for name, version in versions} == FORMAT_VERSIONS


def test_documented_dotted_names_resolve():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = re.findall(r"`((?:courtside|dataset_scripts|modeling_)\w*(?:\.(?!json\b)\w+)+)[`(]", text)
    assert names
    for name in names:
        pkgutil.resolve_name(name)
