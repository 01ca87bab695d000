"""A test's calls of `spyre_profile` are refused in words that the user can find."""


def test_a_refused_call_shows_the_test_s_line_and_no_other_frame(project):
    project.write("""
        def test_load(spyre_profile):
            spyre_profile.load("absent.json")

        def test_twice(spyre_profile):
            spyre_profile.measure(work, iterations=1, warmup=0)
            spyre_profile(work)

        def test_compare(spyre_profile):
            spyre_profile.compare(lambda: iter(map(abs, [1])), work)
    """)
    run = project.gate()
    assert ("3 failed" in run.text, "contextlib" in run.text) == (True, False)
    for said in ("absent.json cannot be read", "already has an unnamed", "returns a generator"):
        assert said in run.text
