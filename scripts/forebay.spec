# `make binary`. Commands, connectors and migrations are found at run time, so the whole package goes in.
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

READ_THEIR_OWN_VERSION = ("aio-pika", "aiormq", "aiolimiter", "email-validator")

analysis = Analysis(
    ["../daemon/forebay/__main__.py"],
    hiddenimports=[
        "tzdata",
        *collect_submodules("forebay", lambda name: not name.startswith("forebay.django")),
        *collect_submodules("asyncpg", lambda name: "._test" not in name),
    ],
    datas=collect_data_files("forebay") + [each for name in READ_THEIR_OWN_VERSION for each in copy_metadata(name)],
    runtime_hooks=[f"{SPECPATH}/binary_start.py"],
    # Development tools that libraries import if they happen to be there, and frameworks that only applications use.
    excludes=["pydantic.mypy", "setuptools", "tkinter", "forebay.django", "django", "psycopg", "sqlalchemy"],
)
# Every host has these two. The build machine's copies would need a glibc as new as its own.
binaries = [each for each in analysis.binaries if each[0] not in ("libgcc_s.so.1", "libstdc++.so.6")]
EXE(PYZ(analysis.pure), analysis.scripts, binaries, analysis.datas, name="forebay", strip=True, upx=False)
