import pytest

pytest.register_assert_rewrite("console.steps")
