from ssl_mnist.base import shell


def test_command_is_quoted_for_windows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shell.os, "name", "nt")
        command = shell.format_command("train", "resume=C:\\my runs\\", "seed=0,1", "a=b\\c")
    assert command == 'train "resume=C:\\my runs\\\\" "seed=0,1" a=b\\c'
