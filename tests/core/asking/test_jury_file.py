import pytest

from truthserum.asking.jury_file import JuryFile
from truthserum.errors import InputError

TOP = 'labels = ["pass", "fail"]\nprompt = """Is it right?\n{text}"""\n'
VOTER = '[voters.a]\nurl = "http://127.0.0.1:1/v1"\nmodel = "m"\n'
SECRET = "sk-Secret123"


def read(folder, text, **options):
    (folder / "jury.toml").write_text(text, **options)
    return JuryFile.read(folder / "jury.toml")


def test_a_file_saved_on_windows_asks_the_same(tmp_path):
    plain = read(tmp_path, TOP + VOTER)
    assert read(tmp_path, TOP + VOTER, encoding="utf-8-sig", newline="\r\n") == plain


def test_grades_need_no_quotes(tmp_path):
    assert read(tmp_path, TOP.replace('"pass", "fail"', "0, 1, 2") + VOTER).labels == ["0", "1", "2"]


@pytest.mark.parametrize("end", ["/v1?v=2", "/v1/?v=2", "/v1/chat/completions?v=2"])
def test_the_address_may_be_written_in_any_usual_way(tmp_path, end):
    endpoint = read(tmp_path, TOP + VOTER.replace("/v1", end)).voters["a"].endpoint
    assert endpoint == "http://127.0.0.1:1/v1/chat/completions?v=2"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TOP, "voters is missing"),
        (TOP + VOTER + "model = 2\n", "line 7"),
        (TOP + VOTER + f'api_key = "{SECRET}"', "voters.a.api_key is no setting"),
        (TOP + VOTER + f'key_env = "{SECRET}"', "needs a key in the environment variable that its"),
        (TOP + VOTER + 'key_env = "NO_SUCH_VARIABLE"', "NO_SUCH_VARIABLE"),
        (TOP + VOTER.replace("//", f"//me:{SECRET}@"), "must hold no password"),
        (TOP + VOTER.replace("http://", ""), "must be an address"),
        (TOP + VOTER.replace(".a]", ".gpt-4.1]"), "in quotes"),
        (TOP + VOTER.replace(".a]", ".Text]"), "needs a name"),
        (TOP + VOTER.replace(".a]", '."b:cost"]'), "needs a name"),
        (TOP + VOTER + "price = { input = -1, output = 1 }", "price.input"),
        (TOP + VOTER + "concurrency = 0", "concurrency"),
        (TOP + VOTER + "options = { stream = true }", "cannot set 'stream'"),
        (TOP.replace("{text}", "{{text}}") + VOTER, "names a column"),
        (TOP.replace("fail", "pass") + VOTER, "must differ"),
        (TOP.replace("fail", "N/A") + VOTER, "reads as a blank"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_fault_is_named_and_no_secret_is(tmp_path, text, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(tmp_path, text).key("a")
    assert SECRET not in refusal.value.message
