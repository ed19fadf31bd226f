"""The real program behind a pseudo-terminal, with an emulated screen to look at."""

import os
import time

import pexpect
import pyte

UP, DOWN, LEFT = "\x1b[A", "\x1b[B", "\x1b[D"
CTRL_C, CTRL_D, CTRL_R = "\x03", "\x04", "\x12"
PATIENCE = 30  # Seconds. Only a failing test waits so long.


class Terminal:
    def __init__(self, program, arguments, folder, rows=40, columns=100, **environment):
        inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        inherited.pop("ONNXQL_HISTORY", None)
        self.child = pexpect.spawn(
            str(program),
            [str(argument) for argument in arguments],
            cwd=folder,
            env={**inherited, "HOME": str(folder), "TERM": "xterm", **environment},
            dimensions=(rows, columns),
        )
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    @property
    def line(self):
        """The line that the cursor is in."""
        return self.screen.display[self.screen.cursor.y].rstrip()

    def colour_of(self, word):
        lines = self.screen.display
        y = max(y for y, line in enumerate(lines) if word in line)
        return self.screen.buffer[y][lines[y].index(word)].fg

    def until(self, holds):
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < deadline, self.text
            try:
                data = self.child.read_nonblocking(1 << 16, timeout=0.2)
            except pexpect.TIMEOUT:
                continue
            except pexpect.EOF:
                raise AssertionError(f"the program ended:\n{self.text}") from None
            self.raw += data
            self.stream.feed(data)

    def type(self, keys, line=None, shows=None):
        """Waits until the cursor's line ends with `line`, and the screen holds `shows`."""
        self.child.send(keys)
        self.until(lambda: self.line.endswith(line or "") and (shows or "") in self.text)

    def enter(self, text):
        """Runs an entry on a cleared screen, and returns the screen at the next prompt."""
        self.type("\x0c")
        self.until(lambda: self.text.endswith("onnxql>") and "\n" not in self.text)
        self.type(text + "\r", line="onnxql>", shows="\n")
        return self.text

    def exit_status(self):
        self.child.expect(pexpect.EOF, timeout=PATIENCE)
        self.child.wait()
        return self.child.exitstatus
