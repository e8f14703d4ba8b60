"""Small programs that each scale in one awkward way. A fit of small runs is held against a real, larger run."""

from pathlib import Path

import pytest

from capture.capturing import record
from corpus.scoring import errors
from support import OPENMPI, info, motifdeck, refused

TESTS = Path(__file__).parent.parent


def recorded(name, ranks, folder):
    (program,) = TESTS.glob(f"*/programs/{name}.c")
    record(folder / f"{ranks}.trace", ranks, OPENMPI.compile(program), cwd=folder)
    return folder / f"{ranks}.trace"


def fitted(name, counts, folder):
    return motifdeck("fit", *(recorded(name, ranks, folder) for ranks in counts), "-o", folder / "any.deck").stdout


def held_against(name, ranks, folder):
    deck = info(folder / "any.deck", "--full", "--ranks", ranks)
    found = errors(info(recorded(name, ranks, folder), "--full"), deck)
    assert max(abs(found["bytes"]), abs(found["messages"])) <= deck["expected_error"]
    return found, deck


@pytest.mark.parametrize(
    ("name", "counts", "larger"),
    [
        ("butterfly_rows_transpose", (4, 8, 16), 32),
        ("comm_split_in_loop", (4, 6), 10),
        ("halo_one_way_diagonals", (8, 27), 64),
        ("halo_testall", (9, 12, 16), 30),
        ("loop_nest_rank0_log", (4, 9), 16),
        ("multigrid_idle_ranks", (4, 8, 16), 32),
        ("multipartition", (4, 9, 16), 25),
        ("outer_index_in_one_run", (4, 6), 10),
        ("small_run_sets_default", (4, 9, 12, 16), 24),
        ("sweep_corners_at_once", (4, 9, 12), 20),
        ("warmup_then_timed", (4, 9, 12), 30),
    ],
)
def test_each_pair_has_its_traffic(name, counts, larger, tmp_path):
    fitted(name, counts, tmp_path)
    found, _ = held_against(name, larger, tmp_path)
    assert max(map(abs, found.values())) <= 0.03, found


@pytest.mark.parametrize(
    ("name", "counts", "larger", "assumed"),
    [
        ("halo_bisection_order", (8, 12, 18, 27), 36, "renumbered"),
        ("halo_quantised_depth", (8, 12, 18, 27), 64, "even_grid"),
        ("irregular_neighbours", (8, 12, 16), 32, "random_neighbors"),
        ("solver_iterations_vary", (4, 9, 12, 16), 25, "iteration_trend"),
    ],
)
def test_an_approximate_deck_is_within_the_error_that_it_states(name, counts, larger, assumed, tmp_path):
    fitted(name, counts, tmp_path)
    found, deck = held_against(name, larger, tmp_path)
    assert assumed in deck["assumed"]
    assert max(abs(found[key]) for key in ("bytes", "messages", "collectives", "pairs")) <= 0.25


def test_a_change_of_grid_is_named(tmp_path):
    assert "The grid changes: 4 on 4 ranks, 8 on 8 ranks, 4x3" in fitted("decomposition_changes", (4, 8, 12), tmp_path)


def test_an_order_of_axes_that_the_runs_leave_open_is_said_to_be_so(tmp_path):
    fitted("grid_own_factor_order", (8, 12, 18, 27), tmp_path)
    assert [info(tmp_path / "any.deck", "--ranks", n)["axes_undecided"] for n in (18, 32, 64)] == [False, True, False]


def test_a_grid_with_two_readings_has_a_wide_error_until_it_is_stated(tmp_path):
    fitted("transpose_axis_of_3d_grid", (8, 16, 27), tmp_path)
    assert info(tmp_path / "any.deck", "--ranks", 64)["axes_undecided"]
    runs = [word for n, grid in ((8, "2x2x2"), (16, "2x2x4"), (27, "3x3x3")) for word in (f"{n}.trace", "--grid", grid)]
    motifdeck("fit", *runs, "-o", "any.deck", "--force", cwd=tmp_path)
    assert held_against("transpose_axis_of_3d_grid", 64, tmp_path)[0]["by_pair"] < 0.01


def test_steps_is_the_timed_loop(tmp_path):
    fitted("steps_names_wrong_loop", (4, 9, 12, 16), tmp_path)
    sent = [info(tmp_path / "any.deck", "--ranks", 64, "--set", f"steps={n}")["p2p"]["messages"] for n in (10, 40)]
    assert sent == [116_480, 116_480 + 30 * (46 * 2 * 112 + 224)]


def test_a_deck_for_powers_of_two_names_the_nearest(tmp_path):
    fitted("butterfly_rows_transpose", (4, 8, 16), tmp_path)
    assert "32 and 64" in refused("info", tmp_path / "any.deck", "--ranks", 48).replace(" or ", " and ")
