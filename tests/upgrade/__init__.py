import pytest

pytest.register_assert_rewrite(f"{__name__}.schema_004", f"{__name__}.schema_015", f"{__name__}.scenario")
