"""Directory locks, and directory updates that fail or are killed at each file operation in turn."""

import errno
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from decisionplane.exceptions import InputError
from decisionplane.utils.directory_updates import lock_directory, lock_unused_directory, update_directory
from decisionplane.utils.file_locks import LockHeldError
from tests.helpers.directories import read_directory

USER_FILES = {"notes.txt": b"mine"}
OLD_FILES = {"model.json": b"old model", "predictions.csv": b"old rows", "stale.csv": b"old test"}
NEW_FILES = {"model.json": b"new model", "predictions.csv": b"new rows", "added.csv": b"new test"}
OPERATIONS = [
    *((os, name) for name in ("link", "mkdir", "open", "rename", "replace", "rmdir", "symlink", "unlink")),
    (Path, "open"),
]


@pytest.fixture(params=["links", "no links"])
def has_links(request, monkeypatch):
    def refuse_link(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "no links":
        monkeypatch.setattr(os, "symlink", refuse_link)
    elif sys.platform == "win32":
        pytest.skip("needs POSIX links")
    return request.param == "links"


def create_directory(directory, files):
    directory.mkdir()
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return directory


def run_update(directory):
    with lock_directory(directory):
        update_directory(directory, {name: content.decode() for name, content in NEW_FILES.items()}, ["stale.csv"])


def patch_operations(patch, before_operation):
    """Call `before_operation` with the name and arguments of each file operation, before it is performed."""

    def wrap_operation(name, operation):
        def call_operation(*arguments, **options):
            before_operation(name, arguments)
            return operation(*arguments, **options)

        return call_operation

    for owner, name in OPERATIONS:
        patch.setattr(owner, name, wrap_operation(name, getattr(owner, name)))


def run_failing_update(directory, failing_index, error):
    """Raise `error` in place of one file operation. Return the number of operations, and whether the update raised."""
    indices = count()

    def fail_once(name, arguments):
        if next(indices) == failing_index:
            raise error

    with pytest.MonkeyPatch.context() as patch:
        patch_operations(patch, fail_once)
        try:
            run_update(directory)
        except InputError, KeyboardInterrupt:
            return next(indices), True
    return next(indices), False


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()], ids=repr)
def test_failure_at_any_operation_leaves_one_version(tmp_path, has_links, error):
    operation_count, _ = run_failing_update(create_directory(tmp_path / "count", USER_FILES | OLD_FILES), None, error)
    assert operation_count > 20
    for index in range(operation_count):
        directory = create_directory(tmp_path / str(index), USER_FILES | OLD_FILES)
        _, has_raised = run_failing_update(directory, index, error)
        allowed_versions = [USER_FILES | NEW_FILES, USER_FILES | OLD_FILES] if has_raised else [USER_FILES | NEW_FILES]
        assert read_directory(directory, include_hidden=False) in allowed_versions
        assert not any(path.is_symlink() for path in directory.iterdir())
        run_update(directory)
        assert read_directory(directory, include_hidden=False) == USER_FILES | NEW_FILES


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("old_files", [OLD_FILES, {}], ids=["earlier study", "first study"])
def test_kill_at_any_operation_leaves_one_version_in_working_directory(tmp_path, monkeypatch, has_links, old_files):
    def run_update_until(exit_index):
        indices = count()
        process_id = os.fork()
        if process_id == 0:
            try:
                patch_operations(monkeypatch, lambda name, arguments: next(indices) == exit_index and os._exit(9))
                run_update(Path())
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])

    versions = [USER_FILES | old_files, USER_FILES | NEW_FILES]
    version_indices = []
    for exit_index in count():
        monkeypatch.chdir(create_directory(tmp_path / str(exit_index), versions[0]))
        exit_code = run_update_until(exit_index)
        visible_files = read_directory(Path(), include_hidden=False)
        with lock_directory(Path()):
            resolved_files = read_directory(Path(), include_hidden=False)
        version_indices.append(versions.index(resolved_files))
        assert USER_FILES.items() <= visible_files.items() <= resolved_files.items()
        assert visible_files == resolved_files or not has_links
        assert not any(path.is_symlink() for path in Path().iterdir())
        if exit_code != 9:
            break
    assert exit_code == 0
    assert version_indices == sorted(version_indices)
    assert set(version_indices) == {0, 1}


@pytest.mark.parametrize("open_name", OLD_FILES)
def test_file_open_in_another_program_leaves_old_version(tmp_path, has_links, open_name):
    directory = create_directory(tmp_path / "study", USER_FILES | OLD_FILES)

    def deny_access(name, arguments):
        if name in {"rename", "replace", "unlink"} and directory / open_name in map(Path, arguments):
            raise PermissionError(errno.EACCES, "The file is being used by another process")

    with pytest.MonkeyPatch.context() as patch:
        patch_operations(patch, deny_access)
        with pytest.raises(InputError, match=f"{open_name}: The file is being used"):
            run_update(directory)
    assert read_directory(directory) == USER_FILES | OLD_FILES


def test_recovery_keeps_file_written_after_kill(tmp_path, has_links):
    directory = create_directory(tmp_path / "study", OLD_FILES)
    snapshot = tmp_path / "killed"

    def copy_before_commit(name, arguments):
        if name == "replace" and Path(arguments[0]).name == "pending":
            shutil.copytree(directory, snapshot, symlinks=True)

    with pytest.MonkeyPatch.context() as patch:
        patch_operations(patch, copy_before_commit)
        run_update(directory)
    (snapshot / "model.json").unlink(missing_ok=True)
    (snapshot / "model.json").write_bytes(b"mine")
    with lock_directory(snapshot):
        assert read_directory(snapshot, include_hidden=False) == OLD_FILES | {"model.json": b"mine"}


def test_lock_blocks_until_its_process_is_killed(tmp_path):
    directory = tmp_path / "study"
    script = (
        "import sys; from pathlib import Path; from decisionplane.utils.directory_updates import lock_directory\n"
        "with lock_directory(Path(sys.argv[1])): print('locked', flush=True); input()"
    )
    command = [sys.executable, "-c", script, directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "locked\n"
        with pytest.raises(LockHeldError):
            run_update(directory)
        with lock_unused_directory(directory) as unused_directory:
            assert unused_directory.name == "study-2"
        process.kill()
    with lock_unused_directory(directory) as unused_directory:
        run_update(unused_directory)
    assert list(tmp_path.iterdir()) == [directory]
    assert read_directory(directory) == NEW_FILES


@pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl")
def test_update_succeeds_on_file_system_without_locks(tmp_path, monkeypatch):
    def refuse_lock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", refuse_lock)
    run_update(tmp_path)
    assert read_directory(tmp_path) == NEW_FILES
