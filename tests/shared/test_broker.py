import sys
from contextlib import ExitStack
from subprocess import PIPE, Popen

WAKE_IN_EACH_HOME = """
import sys
from retentia.shared.broker import Broker
from retentia.shared.settings import Settings
for home in sys.stdin:
    Broker(Settings(home=home.strip())).wake(["one"])
    print("sent", flush=True)
"""


def test_processes_may_open_a_new_embedded_broker_at_the_same_moment(tmp_path):
    with ExitStack() as stack:
        command = [sys.executable, "-c", WAKE_IN_EACH_HOME]
        processes = [stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, text=True)) for _ in range(3)]
        for number in range(10):
            (home := tmp_path / str(number)).mkdir()
            for process in processes:
                print(home, file=process.stdin, flush=True)
            assert [process.stdout.readline() for process in processes] == ["sent\n"] * 3
