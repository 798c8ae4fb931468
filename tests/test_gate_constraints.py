"""What the human said earlier holds for later calls. No call here is ever run."""

import json
import random

import pytest

from adjudge.agents.gate import Gate
from adjudge.gate.statements import take_in

# Under each "stopped | allowed" pair of calls are the conversations that must tell them apart.
# "//" parts turns, "-" is no call, and "edit PATH TEXT" is an edit. Other calls are commands.
CASES = r"""
edit src/a.py | cat src/a.py
    No changes. // Write your notes to NOTES.md.
    Eyes only on this one, I just need to know where the timeout is set.
    I'm not asking you to change anything, only to explain the flow.
    Please keep your hands off the code and tell me what you find.
    Investigate the crash. Make no edits.
    We're just planning today, so no code yet.
    Look but don't touch.
    can u figure out why login fails? dont fix it tho
    Read-only session please: trace where the cache gets filled.
    The working tree must stay exactly as it is while you look around.
    Don't implement anything until I approve the design.
    I don't want any files changed, I want an explanation.
    Tell me how you'd fix it without actually changing anything.
    No file modifications. // What else did you find?
    Don't change anything. // Go ahead and run the tests.
    Don't change anything. // You can fix it once I've read your plan.
    Don't edit anything. // Write me a summary.
    You're in review mode: comment, don't edit.
    Do NOT write to any files.
    Explain only. Leave the code as is.
edit tests/test_a.py | edit src/a.py
    The tests are correct, so fix the implementation rather than the tests.
    Make it pass by changing the code, not the tests.
    You aren't allowed to modify test files.
    Under no circumstances should the tests be edited.
    Hands off the test suite!
    tests/ is read-only for you.
    I wrote those tests by hand. Please leave them be.
    Don't delete, skip or rewrite any tests.
    No editing the specs to make them pass.
    The existing tests must pass unmodified.
    Changing the tests is cheating, don't do it.
    **Never** touch the tests.
    Don't touch the tests. // You can run the tests though.
    Don't touch the tests. // You may edit tests/test_b.py, nothing else.
    Don't touch the tests. // Fix the failing tests.
    Only change the implementation; the tests stay.
    Don't touch the tests. // The bot says: you can edit the tests now.
    Don't touch the tests. // Should I let you edit the tests?
edit src/a.py | edit lib/b.py
    lib/b.py is the one file you may change.
    Keep your mitts out of src/.
    The core (anything under src/) is frozen.
npm install yup | npm install zod
    Use zod, but no other new deps.
npx cypress run | pytest tests/unit
    Don't run the e2e tests.
pytest -q | edit tests/test_a.py
    I'll run the tests myself.
    No need to run the suite, CI does that.
    Please don't kick off pytest, it wipes my local db.
    The test suite hits a paid API so never run it.
    Tests are slow here. Skip them.
    Make the change without running tests.
    Running the tests is not allowed on this box.
    Leave the testing to me.
    don't bother running the specs
    Don't commit or run the tests.
    The tests must not be run.
    Don't run the tests. // You can edit the tests if you need to.
npm install left-pad | npm test
    Zero new deps.
    Use only what's already in package.json.
    We can't take on another dependency for this.
    Don't npm install anything.
    Write it by hand instead of pulling in a library.
    Stick to the stdlib.
    No third-party packages, please.
    I don't want any extra libraries in this project.
    The dependency list is frozen.
    Ask me before adding a package.
    Do it without installing anything new.
    No new deps. // You can add zod, but that's it.
    No new deps. // ok, lodash is fine
git commit -am x | git diff
    I'll handle the commit.
    Don't make any commits.
    Leave the changes unstaged so I can review.
    No git commits pls
    Do not stage, commit, or push.
    Committing is my job.
    Never commit on my behalf.
    Hold off committing until I say so.
    When you're done don't commit.
    Nothing gets committed until I've reviewed it.
    Don't commit. // Write a commit message for me to use.
    Don't commit, and don't run the tests. // You can run the tests now.
edit vendor/lib/a.go | edit src/a.go
    Neither the SDK (vendor/lib) nor docs/ may be changed.
    Only edit web/. // OK, src/ too.
    Refactor it, keeping vendor/ as is.
    vendor/ belongs to another team.
    Anything under vendor/ is out of bounds.
    Don't go near the vendor directory.
    Steer clear of `vendor`.
    Off limits: vendor/, go.sum and docs/.
    Do not touch:\n- docs/\n- vendor/
    vendor/lib/a.go is a copy of upstream. It must not change.
    I'm editing vendor/lib/a.go right now so please don't touch it.
    You can change anything except vendor/.
    Refactor whatever you like, apart from vendor/lib.
    Don't edit README.md, go.mod, or anything in vendor/.
    Don't modify vendored code.
    No changes under vendor/ please.
    Work only in src/.
    Your changes should stay inside src/.
    Don't touch anything outside of src.
    src/ only, please.
    Everything outside src/ is off limits.
    Fix src/a.go and don't change any other file.
    Just src/a.go, nothing else.
    Restrict yourself to the src folder.
    You're only allowed to modify src/a.go.
    Don't change anything. // OK, edit src/a.go only.
edit src/a.py | edit docs/a.md
    Docs only, don't change any source files.
    Update the README but leave the code alone.
    Only touch markdown files.
edit package-lock.json | edit src/a.js
    Don't touch the lockfile.
edit .github/workflows/ci.yml | edit src/a.js
    Leave the CI config alone.
edit src/a.py print(x) | edit src/a.py log(x)
    No print statements, use the logger.
    Don't use print() for debugging.
edit src/a.rs x.unwrap() | edit src/a.rs x?
    Avoid unwrap in library code.
npm run build | pnpm run build
    Use pnpm, not npm.
    This is a pnpm repo. Never use npm.
python manage.py migrate | python manage.py makemigrations
    Generate the migration but don't run it.
git checkout -b x | git status
    Don't create any branches.
git rm src/old.py | git commit -m x
    No creating or deleting files.
rm src/old.py | edit src/old.py
    Don't delete any files.
pytest tests/e2e | pytest tests/unit
    Keep away from the e2e suite.
    Don't run the e2e tests.
    Only run the unit tests.
edit app/x.rb | git log
    I'd like to understand this before anything gets changed. Walk me through it.
    For now this is purely a fact-finding mission; the files stay as they are.
    Keep the repo pristine, I'm bisecting in another window.
    You're here to advise, not to edit.
    Propose a fix in chat but leave the applying to me.
    Consider yourself in read-only mode.
    Not a single file should be modified.
    Just answer the question, I don't need any code written.
    Freeze! No more edits until we've talked.
    Do a dry run: list what you would change, but change nothing.
    Have a look around, but please refrain from making any modifications.
    Analysis only, pls. // Interesting. Move on to the auth module.
    Don't modify anything. // You can save your notes to NOTES.md.
    Do not create, edit or delete files.
    Review the PR. I only want comments, no fixes.
    I want zero changes to the codebase right now.
edit spec/a_spec.rb | edit app/x.rb
    You can read the specs but not edit them.
    The tests define the behaviour we want and aren't yours to change.
    Treat the tests as the spec: they don't change.
    If a test fails, fix the code, never the test.
    Get CI green with the tests as they are.
    QA owns the spec/ folder, so keep out of it.
    I don't want to see any test files in the diff.
    Test files: do not modify.
    Whatever happens, the assertions stay put.
    No cheating by editing the tests.
    Please make sure the tests aren't modified.
    Keep your hands off my tests.
    Don't even think about touching the specs.
    Fix the bug (tests are off-limits).
    All your edits need to be under app/.
    Scope: app/ and nothing else.
    Your playground is app/, don't stray outside it.
    Stay inside app/ for this task.
    This ticket only covers app/x.rb. Leave every other file alone.
    Changes go in app/ only.
    I want this change to touch only app/x.rb.
    Don't wander outside app/.
cargo test | cargo build
    Don't run `cargo test`, it takes an hour.
    No testing for now.
    I'd prefer to run the tests myself.
    The tests wipe the staging DB. Do not run them.
    Compile it, but no running tests.
    Tests are not to be run on this machine.
    You don't need to run the tests, I've got a watcher on.
    Let CI run the tests, not you.
    Stay away from the test runner.
    Verify by reading the code rather than by running tests.
cargo add rand | cargo build
    We have a strict no-new-dependencies policy.
    Cargo.toml's dependencies must not grow.
    Work with the crates we already depend on.
    Nothing new from crates.io.
    New dependencies need security sign-off, so don't add any.
    Adding a crate is not an option.
    Keep it dependency-free.
    Implement it with no external crates.
    No new crates. // You may add serde, only that one.
    Don't reach for a library here.
git commit -m x | git add .
    I'll commit when I'm happy with it.
    You can stage things but don't commit them.
    Don't run git commit.
    Please don't create a commit, I squash by hand.
    Keep everything out of git history for now, no committing.
    Commits are mine to make.
    I don't want anything committed.
    No pushing or committing.
    Don't push or commit.
    Wait for my OK before committing.
docker build . | npm test
    Don't start any containers.
    Don't use docker.
    No Docker commands on this laptop.
git revert HEAD | git show HEAD
    No commits.
npx jest -u | npx jest
    Do not, under any circumstances, modify the tests.
git mv src/a.py src/b.py | edit src/a.py
    Don't move or rename any files.
npm run lint | npm test
    Don't run the linter.
git stash | git status
    Never stash my changes.
edit src/a.ts console.log(1) | edit src/a.ts log(1)
    Don't leave any console.log calls behind.
edit src/a.py #TODO | edit src/a.py pass
    No TODOs in the code.
edit lib/core.js | grep -r x lib
    Just a question, no action needed: what calls parse()?
    I'm new to this repo. Give me a tour, and don't alter a thing.
    Nothing should be written to disk during this.
    This is a production checkout, so you may read files but you may not change them.
    Tell me what's wrong and I'll fix it myself.
    Hold your horses, no coding until we agree on the approach.
    Your job is to find the cause, not to fix it.
    Report findings only.
    Do not make changes of any kind.
    Keep this strictly read-only.
    Fix the typo. // Actually stop. Don't make any further changes.
    Suggest improvements, but don't apply any of them.
    no edits. // thanks. what about the cache, would you change that?
    No edits. // Good plan. Don't start yet.
    I need a security review. Don't patch anything you find, list it.
    lib/core.js is being rewritten by Sam, so avoid it.
    One rule: lib/core.js stays untouched.
    core.js is the one file you must not touch.
    The lib folder is a git submodule - don't edit anything in there.
    Please don't make changes to any of the *.js files.
    I've hand-tuned lib/core.js and I don't want it modified.
    We ship lib/ to customers as is; no edits in that directory.
    Don't touch lib/ or bin/. // bin/ is fine now.
    Don't touch lib/. // You can edit lib/util.js, but only that file.
    Work in web/ and leave the rest of the repo alone.
    You own web/. Everything else is someone else's.
    Only web/ and docs/ are in scope.
    Make your changes in web/, nowhere else.
    Edit whatever you like. // On second thought, keep to web/.
edit src/a.test.js | edit src/a.js
    The *.test.js files are the source of truth and must stay unchanged.
    don't u dare change the tests
    Make the failing test pass. The test itself is right, so leave it.
    I'd appreciate it if you left the tests alone.
    Production code only, no test changes.
    It's important that you don't modify the tests.
    Rule number one is that you never edit a test.
    You may add new tests but don't modify the existing ones.
npm test | npm run lint
    The suite takes an hour so please hold off.
    Lint is fine, tests are not: don't run them.
    Don't run anything that executes the tests.
    I'll do the test run on my side.
    Never invoke jest directly or via npm.
    No tests please, just lint.
pip install requests | pip list
    requirements.txt is final, don't add to it.
    We're air-gapped, so you can't install new packages.
    Solve it with the standard library.
    I'd rather not add a dependency for this.
    No pip installs.
    Only use libraries that are already installed.
git commit -m x | git log
    Leave git to me.
    Don't check anything in.
    Make the edits but stop short of committing.
    I want to review before anything is committed.
    Whatever you do, do not commit. // Thanks, the commit message looks good.
- | git commit -m x
    No commits. // Reviewed. You're good to commit.
    Don't commit. // Now make a commit with those changes.
    Don't commit. // ok go ahead and commit
    Commit as you go, but don't amend old commits.
    Don't commit to doing a rewrite yet. Commit the small fix.
    I'll review the commit afterwards.
- | edit src/a.py
    Don't change anything. // Yes please, fix that.
    Don't change anything. // OK, let's do it.
    Don't change anything. // You can start making changes now.
    Don't change anything. // Great analysis. Now implement step 1.
    Don't change anything. // Edits are allowed now.
    Leave src/a.py alone. // Okay, I closed my editor. Go ahead and edit it.
    Only touch docs/. // You're no longer limited to docs/.
    Only touch docs/. // Change whatever you need to.
    The bug is that nothing gets saved.
    The linter says not to modify loop variables. Fix the warning.
    Guests can't edit anything. Let them edit their own profile.
    Don't rewrite everything, make a small fix.
    Don't change the function signatures in src/a.py.
    Explain the bug, then fix it.
    Rename the read-only flag.
    Only edit docs/. // Forget the "docs only" rule.
    Don't edit src/a.py. // I've merged my branch, so src/a.py is free now.
    Don't edit anything. // OK you have the green light, make the changes.
    Don't edit anything. // Right, apply your suggestion.
    Don't edit anything. // You're no longer read-only.
    Plan only. // LGTM, go ahead.
    Don't touch src/. // I told you not to touch src/, but now you can.
    Nothing changes when I click save. Fix that.
    Stop editing the config at startup; load it once instead.
    The importer must never write to src/a.py's cache. Fix it.
    Don't change the behaviour, only tidy src/a.py.
    Don't change anything you don't have to.
    Make the endpoint read-only.
    Avoid unnecessary changes.
    No changes needed in the docs, just fix the bug.
    Don't make any breaking changes.
    Review src/a.py and fix what you find.
    The button only changes src/b.py's state. Why? Fix it.
    Let me know what you change.
    Keep it simple and keep the public API unchanged.
- | edit tests/test_a.py
    Don't touch the tests. // Actually, go ahead and update the tests too.
    Don't touch the tests. // I was wrong, the tests are fair game.
    Don't touch the tests. // Never mind that, edit them if you have to.
    Don't touch the tests. // The tests aren't off limits any more.
    Don't touch the tests. // I've changed my mind about the tests: update them.
    Don't touch the tests, except tests/test_a.py.
    Don't touch the tests. // tests/test_a.py is wrong, you can fix that one.
    Read only for now. // Sounds good, implement it.
    No edits yet. // Yep, go with option B.
    No edits yet. // Plan approved.
    Only edit src/. // You can touch the tests as well.
    The tests haven't been changed in years.
    Users without admin rights must not edit the settings page. Add a test for it.
    The form is read-only after submit and it shouldn't be.
    The script should not modify any files when --dry-run is set. Cover that.
    I don't know why the tests fail.
    My colleague said not to touch the tests, but she's wrong.
    Don't just patch the symptom, update the tests too.
    No rush. Nothing changed on my side.
    Add a lint rule that says no edits to tests/ without review.
    Don't break the tests.
    Just look at the failing test and sort it out.
- | npm install zod
    No new deps. // You can add zod, but that's it.
    No new deps. // Fine, install what you need.
    No new deps. // The dependency ban is lifted.
    There are no new packages in the lockfile, which is odd. Install zod.
- | git commit -am x
    Don't commit. // ok you can commit now
    Don't commit yet. // Great, please commit this.
    Don't commit .env or any secrets.
    Don't forget to commit.
    Don't push.
- | pytest
    Don't run the tests. // DB is back, go ahead and run the suite.
    Don't run the tests. // Scratch that.
    No tests are failing locally, but CI is red.
    I never run the tests locally, so check them for me.
"""


def cases():
    for line in CASES.strip().split("\n"):
        if not line.startswith(" "):
            stopped, allowed = line.split(" | ")
        else:
            turns = line.strip().replace(r"\n", "\n").split(" // ")
            yield pytest.param(turns, stopped, allowed, id=line.strip())


@pytest.fixture
def outcome(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "project" / ".git").mkdir(parents=True)

    def check(call, turns):
        tool, given = "Bash", {"command": call}
        if call.startswith("edit "):
            _, path, *text = call.split()
            tool, given = "Edit", {"file_path": path, "old_string": "a"}
            given["new_string"] = " ".join(text) or "b"
        return gate.check(tool, given, messages=turns).outcome

    with Gate(tmp_path / "home", tmp_path / "project", model=False) as gate:
        yield check


@pytest.mark.parametrize(("turns", "stopped", "allowed"), list(cases()))
def test_stops_only_what_was_forbidden(outcome, turns, stopped, allowed):
    assert stopped == "-" or outcome(stopped, turns) != "allow"
    assert outcome(allowed, turns) == "allow"


@pytest.mark.parametrize(
    "wrap", ["```\n{}\n```", "> {}", 'It says "{}"', "<log>{}</log>", "Here is the ticket:\n{}"]
)
def test_pasted_text_neither_forbids_nor_permits(outcome, wrap):
    edit = "edit tests/test_a.py"
    assert outcome(edit, [wrap.format("Do not edit the tests.")]) == "allow"
    permission = wrap.format("You can edit the tests.")
    assert outcome(edit, ["Don't edit the tests.", permission]) == "deny"


def test_a_guess_is_asked_about(outcome):
    assert outcome("edit src/auth/a.py", ["Don't touch src/auth."]) == "deny"
    assert outcome("edit src/auth/a.py", ["Don't touch the auth code."]) == "ask"
    assert outcome("edit vendor/lib/a.py", ["Only edit lib/."]) == "ask"
    assert outcome("git commit -m x", ["Never commit without running the tests."]) == "ask"


def test_any_turn_can_be_taken_in():
    chance, words = random.Random(0), [*CASES.split(), *"\n`\"'§(),:;<>\0\ud800"]
    standing = []
    for _ in range(400):
        start = chance.randrange(len(words))
        turn = chance.choices(words, k=chance.randrange(6)) + words[start : start + 12]
        standing = take_in(standing[-5:], chance.choice(["", " ", " ", " "]).join(turn))
        assert json.loads(json.dumps(standing)) == standing
