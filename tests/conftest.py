import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest.register_assert_rewrite("every_command", "support")
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules are loaded, which would make a seeded test's examples
# depend on the tests that ran before it.
providers._get_local_constants = lambda: providers._local_constants
