"""Loops, periodic extras, and ranks written once."""

from random import Random

import pytest

from convert.scripted_runs import Script, checked_deck, lines, structure


def dynamics(steps, sites=True, ranks=4):
    """Steps of two sorts, with drifting sizes and with extras at intervals that do not divide each other."""
    script, random = Script(ranks, sites), Random(1)
    script.everyone(1, "bcast", root=0, bytes=4)
    for step in range(1, steps + 1):
        sizes = [8 * random.randint(700, 900) for _ in script.ranks]
        if step % 20 == 0:
            script.everyone(2, "allgather", bytes=4)
            script.shift(10, 2, sizes.__getitem__, is_motif=True)
        else:
            script.shift(20, 1, sizes.__getitem__, is_motif=True)
        script.everyone(3, "allreduce", bytes=8)
        if step % 50 == 0:
            script.everyone(4, "reduce", root=0, bytes=48)
    script.everyone(5, "gather", root=0, bytes=16)
    return script.source()


def blocks(text):
    return [line for line in lines(text) if not line.startswith(("[OP]", "[MOTIF]"))]


@pytest.mark.parametrize("sites", [True, False])
def test_extras_and_other_sorts_of_step_are_found_although_sizes_change(sites):
    text = checked_deck(dynamics(200, sites))
    assert blocks(text)[0] == "[LOOP] 200"
    assert {"[EVERY] 20", "[ELSE]", "[EVERY] 50"} <= set(blocks(text))
    assert len(lines(text)) <= 16


@pytest.mark.parametrize("steps", [200, 217, 330])
def test_ten_times_the_steps_adds_no_structure(steps):
    assert structure(checked_deck(dynamics(steps, ranks=3))) == structure(checked_deck(dynamics(10 * steps, ranks=3)))


def test_an_extra_keeps_its_place_in_the_interval():
    script = Script(2)
    for step in range(95):
        script.everyone(1, "allreduce", bytes=8)
        if step % 10 == 3:
            script.everyone(2, "barrier")
    assert lines(checked_deck(script.source())) == [
        "[LOOP] 95",
        "[MOTIF] allreduce bytes=8",
        "[EVERY] 10 at=3",
        "[MOTIF] barrier",
        "[END]",
        "[END]",
    ]


def test_an_inner_loop_of_varying_length_takes_its_counts_from_a_table():
    script, counts = Script(3), [7, 3, 1, 12, 5, 5, 2, 9, 4, 8]
    for count in counts:
        script.everyone(1, "bcast", root=0, bytes=4)
        for _ in range(count):
            script.everyone(2, "allreduce", bytes=8)
            script.everyone(3, "allgather", bytes=16)
        script.everyone(4, "barrier")
    text = checked_deck(script.source())
    assert blocks(text) == ["[LOOP] 10", "[LOOP] count1", "[END]", "[END]"]
    assert "[TABLE] count1 *: 7 3 1 12 5*2 2 9 4 8\n" in text


def test_ranks_that_act_alike_are_written_once_whatever_their_number():
    def deck(ranks):
        script = Script(ranks)
        for _ in range(7):
            script.shift(1, 1, lambda rank: 800)
        return lines(checked_deck(script.source(), exact=True))

    assert deck(5) == deck(64)
    assert {"[LOOP] 7", "[OP] irecv from=(rank-1)%ranks bytes=800"} <= set(deck(5))


def test_one_rank_s_extra_does_not_split_the_loop_that_all_share():
    script = Script(4)
    for step in range(64):
        script.everyone(1, "allreduce", bytes=8)
        if step % 8 == 7:
            script.call(0, 3, "stat", file=0)
        script.everyone(2, "barrier")
    text = checked_deck(script.source())
    assert blocks(text) == ["[LOOP] 64", "[EVERY] 8", "[END]", "[END]"]
    assert "[OP] stat file=0 on=0" in lines(text)


def test_ranks_with_different_roles_share_their_collectives():
    script = Script(6)
    for _ in range(9):
        for worker in range(1, 6):
            script.call(worker, 2, "recv", source=0, recv_bytes=64)
            script.call(worker, 3, "stat", file=0)
            script.call(0, 4, "send", to=worker, bytes=64)
        script.everyone(1, "allreduce", bytes=8)
    assert lines(checked_deck(script.source())) == [
        "[LOOP] 9",
        "[MOTIF] tree shape=flat direction=down bytes=64",
        "[OP] stat file=0 on=1-5",
        "[MOTIF] allreduce bytes=8",
        "[END]",
    ]


def test_iterations_that_only_resemble_each_other_are_nearly_all_one_loop():
    script, random = Script(2), Random(3)
    for _ in range(300):
        for site in range(1, 21):
            if site % 4 != 0 or random.random() < 0.5:
                script.everyone(
                    site, ("allreduce", "allgather", "alltoall", "scan", "exscan")[site % 5], bytes=8 * site
                )
    text = checked_deck(script.source())
    assert max(int(line.split()[1]) for line in lines(text) if line.startswith("[LOOP]")) >= 290
    assert len(lines(text)) <= 50


def test_calls_in_no_order_at_all_stay_within_the_limit_on_nesting():
    script, random = Script(1), Random(4)
    for _ in range(6000):
        site = random.randint(1, 60)
        script.everyone(site, "bcast", root=0, bytes=site)
    checked_deck(script.source(), exact=True)


def test_stages_that_share_out_the_same_bytes_are_one_loop_and_levels_are_not():
    def stages(sizes):
        script = Script(4)
        for _ in range(20):
            script.everyone(1, "allreduce", bytes=8)
            for size in sizes:
                script.shift(10, 1, size, is_motif=True)
        return [line for line in lines(checked_deck(script.source())) if "allreduce" not in line and "MOTIF" in line]

    assert len(stages([lambda rank, stage=stage: 8800 if rank == stage else 8000 for stage in range(4)])) == 1
    assert len(stages([lambda _: 64000, lambda _: 8000, lambda _: 1000])) == 3


def test_what_one_rank_does_before_a_loop_stays_before_it():
    script = Script(3)
    script.call(0, 1, "send", to=0, bytes=8, request=0)
    script.call(0, 2, "recv", source=0, recv_bytes=8)
    script.call(0, 3, "wait", list=[0])
    for _ in range(30):
        script.everyone(4, "allreduce", bytes=8)
        script.everyone(5, "barrier")
    assert lines(checked_deck(script.source()))[-4:] == [
        "[LOOP] 30",
        "[MOTIF] allreduce bytes=8",
        "[MOTIF] barrier",
        "[END]",
    ]
