import pytest
from conftest import TICKET, write_decision
from hypothesis import given
from hypothesis import strategies as st

from adjudge import Adjudge, ConfigError, NotFound
from adjudge.project import Project


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("gate:\n  protected_pahts: [db/]", ":2: unknown key 'protected_pahts'.*'protected_paths'"),
        ("protected_pahts: [db/]", ":1: unknown key 'protected_pahts'"),
        ("record: true\ndefault_models: [locl]", ":2: .*no model 'locl'"),
        ("models:\n  big: {model: ./not here}", ":2: .*neither a folder nor a Hub id"),
    ],
)
def test_a_mistake_in_the_settings_names_its_line(settings, message, tmp_path):
    (tmp_path / "adjudge.yaml").write_text(settings)
    with pytest.raises(ConfigError, match=f"adjudge.yaml{message}"):
        Adjudge(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("owner: support-leads", "", ":2: owner is required"),
        ("requires:", "require:", ":2: unknown key 'require'. Did you mean 'requires'"),
        ("    instructions:", "    instruction:", ":7: unknown key 'instruction'"),
        ("type: noul", "type: bool", ":9: .*'bool'"),
        ("sales: Prices", "billing: Prices", ":8: the key 'billing' appears twice"),
        ("  team:", "\tteam:", ":5: invalid YAML.*tabs"),
        ("> 500", ">", ":11: .*invalid CEL"),
        ("has(state.refund)", "has(stat.refund)", ":11: .*unknown name 'stat'"),
        ("has(state.refund)", "state.a.startswith('x')", ":11: .*Did you mean 'startsWith'"),
        ("answers.legal.noul", "answers.lgal.noul", ":12: .*no question 'lgal'"),
        ("answers.legal.noul", "answers.legal.score", ":12: .*noul has no 'score'"),
        ("answers.legal.noul > 0.7", "answers.team.choice == 'biling'", ":12: .*option 'biling'"),
        ("outcome: team", "", ":4: .*`outcome` must name one"),
        ("outcome: team", "outcome: tem", ":14: .*Did you mean 'team'"),
        ("0.9}", "90}", ":15: .*less than or equal to 1"),
        ("0.9}", "0.9, max_error: 0.1}", ":15: .*give one of"),
        ("audit_rate: 0", "models: [gpt]", ":16: .*no model 'gpt'"),
        ("audit_rate: 0", "description: " + "[" * 5000, ":.*nested more than 64"),
        ("audit_rate: 0", "description: &a [*a]", ":16: nested more than 64"),
        ("audit_rate: 0", 'description: "\\ud800"', ":16: .*surrogate"),
        ("audit_rate: 0", "description: !!python/name:os.getcwd ''", ":16: .*YAML tag"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_in_a_decision_names_its_line(old, new, message, tmp_path):
    write_decision(tmp_path, TICKET.replace(old, new))
    with pytest.raises(ConfigError, match=f"ticket.yaml{message}"):
        Project(tmp_path).decision("ticket")


def test_an_alias_bomb_is_refused(tmp_path):
    levels = [f"l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]" for n in range(12)]
    write_decision(tmp_path, "\n".join(["l0: &l0 x", *levels]))
    with pytest.raises(ConfigError, match="aliases"):
        Project(tmp_path).decision("ticket")


def test_unquoted_words_and_numbers_are_option_names(tmp_path):
    names = ["yes", "no", "true", "1", "007", "1.10", "null"]
    criteria = ", ".join(f"{name}: text" for name in names)
    write_decision(
        tmp_path,
        f"owner: me\nquestions: {{q: {{type: choice, criteria: {{{criteria}}}}}}}\n"
        "rules: [{when: 'false', then: true}]",
    )
    assert Project(tmp_path).decision("ticket").outcomes[:-3] == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_version_follows_the_content_and_not_the_way_it_was_saved(encoding, tmp_path):
    write_decision(tmp_path, TICKET)
    project = Project(tmp_path)
    version = project.decision("ticket").version
    resaved = "# café\n" + TICKET.replace("[message]", "\n  - message")
    (tmp_path / "decisions/ticket.yaml").write_text(resaved, encoding, newline="\r\n")
    assert project.decision("ticket").version == version
    write_decision(tmp_path, TICKET.replace("500", "5000"))
    assert project.decision("ticket").version != version


def test_a_name_cannot_reach_outside_the_decisions_folder(tmp_path):
    write_decision(tmp_path, TICKET)
    (tmp_path / "outside.yaml").write_text(TICKET)
    with pytest.raises(NotFound):
        Project(tmp_path).decision("../outside")


@given(
    st.integers(0, len(TICKET)), st.integers(0, 12), st.text("[]{}:,-&*!|>'\"\n\t a1", max_size=5)
)
def test_any_edit_loads_or_names_the_file(tmp_path_factory, at, cut, typed):
    folder = tmp_path_factory.mktemp("edit")
    write_decision(folder, TICKET[:at] + typed + TICKET[at + cut :])
    try:
        assert Project(folder).decision("ticket").outcomes
    except ConfigError as error:
        assert "ticket.yaml" in str(error)


@pytest.mark.parametrize("suffix", [".YAML", ".yaml.txt"])
def test_a_file_saved_under_another_suffix_is_named(tmp_path, suffix):
    (tmp_path / "decisions").mkdir()
    (tmp_path / "decisions" / f"ticket{suffix}").write_text("owner: me")
    with pytest.raises(NotFound, match=f"Rename ticket{suffix}"):
        Project(tmp_path).decision("ticket")
    (tmp_path / f"adjudge{suffix}").write_text("redact: email")
    with pytest.raises(ConfigError, match="rename it adjudge"):
        Project(tmp_path)
