"""The interactive shell, driven through a pseudo-terminal."""

import shutil
import signal
import termios

import onnx
import pytest

from terminal import CTRL_C, CTRL_D, CTRL_R, DOWN, LEFT, UP, Terminal

FUSE = "MATCH y = Mul(x, Sigmoid(x)) REPLACE y WITH com.microsoft.QuickGelu(x) {alpha: 1.0};"
ENDLESS = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a % b);"


@pytest.fixture
def shell(program, example_zoo, tmp_path):
    shutil.copytree(example_zoo, tmp_path / "zoo")
    opened = []

    def start(*arguments, **options):
        opened.append(
            Terminal(program, arguments or ["zoo/silu_block.onnxtxt"], tmp_path, **options)
        )
        opened[-1].type("", line="onnxql>")
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.child.ptyproc.delayafterclose = 0.01
        terminal.child.close(force=True)


def test_a_statement_runs_once_it_is_ended(shell):
    terminal = shell()
    terminal.type("MATCH (c:Conv {group: 2})\r", line="...>", shows="ends with ;")
    terminal.type("RETURN c, ';'\r", shows="RETURN c, ';'\n   ...>")
    terminal.type(";\r", line="onnxql>", shows="1 row, ")
    assert "Conv 'depthwise' float[batch,2,8,8]" in terminal.text
    assert "ends with ;" not in terminal.text


def test_earlier_lines_can_be_edited(shell):
    terminal = shell()
    terminal.type(f"RETURN 40\r AS answer{UP}\x05 + 2{DOWN}\x05;\r", shows="1 row")
    assert "42" in terminal.text


def test_a_paste_waits_for_enter(shell):
    terminal = shell()
    terminal.type("\x1b[200~RETURN\t6 * 7;\r\nRETURN 6 * 8;\x1b[201~", line="RETURN 6 * 8;")
    assert terminal.text.endswith("onnxql> RETURN  6 * 7;\n   ...> RETURN 6 * 8;")
    terminal.type("\r", line="onnxql>", shows="48")
    assert "42" in terminal.text


def test_long_and_wide_text_wraps(shell):
    terminal = shell(columns=30, LC_ALL="C")
    terminal.type(f"RETURN size('{'é' * 30}模型');{LEFT * 3}!", shows="型!'")
    assert terminal.text.count("RETURN") == 1
    terminal.type("\r", shows=" 33 │")


def test_completion(shell):
    terminal = shell()
    for typed, completed in [
        ("MAT\t", "MATCH"),
        ("match (n) ret\t", "match (n) return"),
        ("MATCH (n:Gl\t", "(n:GlobalAveragePool"),  # The one of the model, of ONNX's three.
        ("MATCH (n:Layer\t", "(n:LayerNormalization"),
        ("MATCH y = Sig\t", "Sigmoid("),
        ("MATCH (c:Conv {dil\t", "{dilations:"),
        ("MATCH Conv(x, w) {group: 1, str\t", "strides:"),
        ("MATCH (c:Relu|Conv) WHERE c.kern\t", "c.kernel_shape"),
        ("MATCH (w:Const) RETURN w.dt\t", "w.dtype"),
        ("MATCH (banana:Conv) RETURN ban\t", "RETURN banana"),
        ("RETURN toUp\t", "toUpper("),
        ("MATCH (n {name: 'excite_m\t", "'excite_mul'"),
        ("INCLUDE 'std:pat\t", "'std:patterns'"),
        (".sum\t", ".summary"),
        (".open zo\tfe\t", ".open zoo/feed_forward.onnxtxt"),
        (".pattern act1_s\t", "act1_sigmoid"),
        (".mode ma\t", ".mode markdown"),
    ]:
        terminal.type(typed, line=completed)
        terminal.type(CTRL_C + "\x0c", line="onnxql>")


def test_completion_lists_and_tries_choices(shell, tmp_path):
    (tmp_path / "my model.onnx").touch()
    terminal = shell()
    terminal.type(".show act\t", shows="act2_sigmoid")
    terminal.type("\t\t", line=".show act1_sigmoid")
    terminal.type(CTRL_C + ".open my\t", line=r".open my\ model.onnx")
    terminal.type(CTRL_C + "DEFINE swish(x) AS Mul(x, Sigmoid(x));\rMATCH swi\t", line="swish(")


def test_history_lasts_and_is_searched(shell):
    first, second = shell(), shell()
    first.enter("RETURN [1, 2][0] *\r1111 AS Needle;")
    second.enter("RETURN 2222;")
    terminal = shell()
    terminal.type(UP, line="RETURN 2222;")
    terminal.type(UP, line="1111 AS Needle;")
    terminal.type(CTRL_C + "\x0c" + CTRL_R + "][0] *", shows="search: ][0] *")
    assert "Needle" in terminal.text
    terminal.type("\x07" + CTRL_R + "needle\r", shows="1 row")
    assert "1111 │" in terminal.text


def test_ctrl_c_stops_a_query_and_keeps_the_edits(shell):
    terminal = shell()
    terminal.enter(FUSE)
    terminal.type(ENDLESS + "\r", shows="working")
    terminal.type(CTRL_C * 3, line="*onnxql>", shows="Stopped.")
    terminal.type("RETURN" + CTRL_C, line="*onnxql>", shows="RETURN^C")
    assert "2 rows" in terminal.enter("MATCH (n:com.microsoft.QuickGelu) RETURN n;")


def test_edit_undo_and_save(shell, tmp_path):
    path = tmp_path / "zoo" / "silu_block.onnxtxt"
    original = path.read_bytes()
    terminal = shell()
    assert "2 rows applied" in terminal.enter(FUSE)
    assert "2 added (QuickGelu), 4 removed" in terminal.enter(".diff")
    assert terminal.enter(".undo").endswith("\nonnxql>")
    assert "0 rows" in terminal.enter("MATCH (n:com.microsoft.QuickGelu) RETURN n;")
    assert terminal.enter(FUSE).endswith("\n*onnxql>")
    assert "verified" in terminal.enter(".verify")
    assert terminal.enter(".save fused.onnx").endswith("\nonnxql>")
    assert path.read_bytes() == original
    assert [n.op_type for n in onnx.load(tmp_path / "fused.onnx").graph.node].count(
        "QuickGelu"
    ) == 2
    terminal.enter(".save")
    assert path.read_text().count("QuickGelu") == 2
    terminal.type(CTRL_D)
    assert terminal.exit_status() == 0


def test_leaving_with_unsaved_edits_asks(shell):
    terminal = shell()
    terminal.enter(FUSE)
    for leave, answer in [(CTRL_D, "\r"), (".quit\r", CTRL_D), (".close\r", "n\r")]:
        terminal.type(leave, line="anyway? [y/N]")
        terminal.type(answer, line="*onnxql>")
    terminal.type("exit\r", line="Leave anyway? [y/N]")
    terminal.type("y\r")
    assert terminal.exit_status() == 0


def test_the_terminal_is_restored_after_sigterm(shell):
    terminal = shell()
    assert not termios.tcgetattr(terminal.child.child_fd)[3] & termios.ECHO
    terminal.child.kill(signal.SIGTERM)
    assert terminal.exit_status() == 130
    assert termios.tcgetattr(terminal.child.child_fd)[3] & termios.ECHO


def test_a_pattern_is_ready_to_edit(shell):
    terminal = shell()
    terminal.enter(".pattern spatial activated")
    terminal.type(UP, line="...> RETURN x, y;")
    terminal.type("\r", shows="2 rows")


def test_tables_fit_and_long_results_are_paged(shell):
    terminal = shell(columns=50)
    screen = terminal.enter("MATCH (c:Conv {group: 2}) RETURN c, c.inputs, c.attrs;")
    frame = [line for line in screen.splitlines() if line[0] in "┌│├└"]
    assert {len(line) for line in frame} == {50}
    assert all(line[-1] in "┐│┤┘" for line in frame)
    terminal.enter(".maxrows 5")
    screen = terminal.enter("UNWIND range(101, 112) AS n RETURN n;")
    assert "105" in screen and "106" not in screen and "12 rows" in screen
    screen = terminal.enter(".more")
    assert "106" in screen and "111" not in screen
    assert "112" in terminal.enter(".more all")


def test_long_names_are_shortened_and_found_by_their_ends(shell, save_model):
    nodes = [
        onnx.helper.make_node("Relu", [f"t{i}"], [f"t{i + 1}"], f"/model/encoder/layer.{i}/Relu")
        for i in range(2)
    ]
    ports = [onnx.helper.make_tensor_value_info(name, 1, [2]) for name in ["t0", "t2"]]
    graph = onnx.helper.make_graph(nodes, "g", ports[:1], ports[1:])
    terminal = shell(save_model(onnx.helper.make_model(graph)), columns=50)
    assert "Relu '…/layer.1/Relu' float[2]" in terminal.enter("MATCH (n:Op) RETURN n;")
    assert "y = Relu(Relu(x))" in terminal.enter(".pattern layer.0/Relu …/layer.1/Relu")
    assert "2 names end in 'Relu'" in terminal.enter(".show Relu")
    terminal.type(".show layer.1\t", line=".show /model/encoder/layer.1/Relu")


def test_colour_follows_no_color(shell):
    terminal = shell()
    terminal.type("MATCH (c:Conv) WHERE c.name = 'text'", line="'text'")
    assert len({terminal.colour_of(word) for word in ["MATCH", "Conv", "c.name", "text"]}) == 4
    plain = shell(NO_COLOR="1")
    for entry in ["MATCH (c:Conv) RETURN c;", ".show", ".summary", "MATCH;", FUSE, ".diff"]:
        plain.enter(entry)
    assert b"[0m" in terminal.raw and b"[0m" not in plain.raw


def test_a_dumb_terminal_gets_no_escapes(shell):
    terminal = shell(TERM="dumb")
    terminal.type("RETURN\r", line="...>")
    terminal.type("6 * 7;\r", line="onnxql>", shows="42")
    assert b"\x1b" not in terminal.raw


def test_control_characters_never_reach_the_terminal(shell, save_model):
    odd = "\x1b]0;title\x07\x9b"
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }'
    )
    node = model.graph.node[0]
    node.name = node.input[0] = model.graph.input[0].name = model.producer_name = "a" + odd
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = odd
    terminal = shell(save_model(model, f"m{odd}.onnx"))
    for entry in [
        *[".use 1", ".models", ".summary", ".show", "MATCH (n:Op) RETURN n, n.name;", ".pattern"],
        *[".mode json", "MATCH (n:Op) RETURN n;", ".mode table"],
        *["MATCH (n:Relu) SET n.op = 'Tanh';", ".diff", ".verify", ".script", ".show a\t"],
    ]:
        terminal.enter(entry)
    terminal.type(CTRL_D, shows="Leave anyway?")
    assert b"title" in terminal.raw
    assert b"\x1b]" not in terminal.raw and "\x9b".encode() not in terminal.raw
