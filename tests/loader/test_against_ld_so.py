"""Random library layouts, resolved by `which` and by the real loader."""

import itertools
import os
import random
import shutil
import subprocess

import pytest

from gpuwhy.api.which import which
from tests.binary.compile import compile_c, library, needs_cc, search_path

pytestmark = needs_cc

LAYOUTS = int(os.environ.get("GPUWHY_TEST_LAYOUTS", "120"))
TOP, MID, LEAF = "libtop.so.1", "libmid.so.1", "libleaf.so.1"
FOLDERS = ["a", "b", "c", "a/glibc-hwcaps/x86-64-v2", "b/tls", "c/glibc-hwcaps/none", "bin"]
PATHS = [{}, {"rpath": "$ORIGIN/../a"}, {"rpath": "${ORIGIN}/../c:$ORIGIN"}, {"runpath": "$ORIGIN/../b:$ORIGIN/../a"}]
MAIN = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    if (!dlopen("libtop.so.1", RTLD_NOW)) return 1;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) putchar(c);
}"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Variants of each library and of the program. Their search paths are relative, so layouts only copy them."""
    home, serial = tmp_path_factory.mktemp("pool"), itertools.count()

    def make(name, *arguments, **options):
        return library(home / str(next(serial)) / name, *arguments, **options)

    both = "int leaf_old(void) { return 1; } int leaf_new(void) { return 2; }"
    leaf = make(LEAF, both, versions="V1 { leaf_old; }; V2 { leaf_new; } V1;")
    leaves = [
        *[leaf] * 8,
        make(LEAF, both),
        make(LEAF, both, versions="V1 { leaf_old; leaf_new; };"),
        make(LEAF, both, versions="V1 { leaf_old; leaf_new; }; V2 { } V1;"),
        make(LEAF, "int leaf_old(void) { return 1; }", versions="V1 { leaf_old; }; V2 { } V1;"),
    ]
    mids = [make(MID, "int leaf_new(void); int mid(void) { return leaf_new(); }", [leaf], **path) for path in PATHS]
    source = "int mid(void); int top(void) { return mid(); }"
    tops = [make(TOP, source, needs, **path) for path in PATHS for needs in ([mids[0]], [leaf, mids[0]])]
    linked = [tops[0], "-Wl,--allow-shlib-undefined", f"-Wl,-rpath-link,{mids[0].parent}:{leaf.parent}"]
    mains = [
        (compile_c(home / f"main{next(serial)}", MAIN, *search_path(**path), *needs, "-ldl"), bool(needs))
        for path in PATHS
        for needs in ([], linked)
    ]
    return {TOP: tops, MID: [*mids * 3, make(MID, "", [leaf])], LEAF: leaves, "main": mains}


def place(rng, source, path):
    """A sound copy, or now and then one of the things that lie where a library should."""
    raw, kind = source.read_bytes(), rng.randrange(36)
    damaged = [b"", b"version https://git-lfs.github.com/spec/v1\n" * 3, raw[:700], raw[:4] + b"\1" + raw[5:]]
    damaged.append(raw[:18] + bytes([183 if raw[18] != 183 else 62]) + raw[19:])
    if kind < len(damaged):
        path.write_bytes(damaged[kind])
    elif kind == 5:
        path.symlink_to("nowhere")
    elif kind == 6:
        path.symlink_to(path.name)
    elif kind == 7:
        path.mkdir()
    elif kind < 16:  # The file lies elsewhere, but $ORIGIN is the link's folder.
        store = path.parent / "store" / "lib"
        store.mkdir(parents=True, exist_ok=True)
        (store / f"{path.name}.2.3").write_bytes(raw)
        if kind > 8:
            path.symlink_to(store / f"{path.name}.2.3")
    else:
        path.write_bytes(raw)


def lay_out(rng, pool, home):
    for folder in FOLDERS:
        (home / folder).mkdir(parents=True, exist_ok=True)
        for name in (TOP, MID, LEAF):
            if rng.random() < (0.15 if "/" in folder else 0.7):
                place(rng, rng.choice(pool[name]), home / folder / name)
    (home / "link").symlink_to("c")
    main, linked = rng.choice(pool["main"])
    shutil.copy(main, home / "bin/main")
    entries = [f"{home}/a", f"{home}/b/", f"{home}/link", f"{home}/absent", "", "../c", "$ORIGIN/../b"]
    environ = {"LD_BIND_NOW": "1", "LD_LIBRARY_PATH": rng.choice("::;").join(rng.sample(entries, rng.randrange(5)))}
    if rng.random() < 0.2:
        shutil.copy(rng.choice(pool[LEAF]), home / "early.so")
        environ["LD_PRELOAD"] = f"{home}/absent.so {home}/early.so"
    return environ, linked


def test_which_agrees_with_the_real_loader(pool, tmp_path, monkeypatch):
    ways, failures = set(), 0
    for seed in range(LAYOUTS):
        home = tmp_path.resolve() / str(seed)
        environ, linked = lay_out(random.Random(seed), pool, home)
        monkeypatch.chdir(home / "b")
        real = subprocess.run([home / "bin/main"], env=environ, capture_output=True, text=True)
        mapped = {line.split()[-1] for line in real.stdout.splitlines()}
        answer = which(TOP, binary=home / "bin/main", environ=environ)
        assert (answer.path is None) == bool(real.returncode), (seed, answer, real.stderr)
        failures += bool(real.returncode)
        if not real.returncode:
            answers = [
                answer,
                *(which(name, binary=home / "bin/main", environ=environ) for name in [MID, LEAF] * linked),
            ]
            assert {each.path for each in answers} <= mapped, (seed, answers)
            ways |= {each.via for each in answers}
    assert ways == {"RPATH", "LD_LIBRARY_PATH", "RUNPATH", "LD_PRELOAD"}
    assert LAYOUTS / 10 < failures < LAYOUTS * 0.8


@pytest.mark.parametrize("name", ["libm.so.6", "libz.so.1", "libstdc++.so.6", "libabsent.so.1"])
@pytest.mark.parametrize("options", [[], ["-Wl,-z,nodefaultlib"]])
def test_the_cache_and_default_folders_agree_too(tmp_path, name, options):
    libc = which("libc.so.6", binary="/bin/sh", environ={}).path
    (tmp_path / "libc.so.6").symlink_to(libc)
    main = compile_c(tmp_path / "main", MAIN.replace(TOP, name), *options, *search_path(runpath="$ORIGIN"))
    real = subprocess.run([main], env={}, capture_output=True, text=True)
    answer = which(name, binary=main, environ={})
    assert answer.path is None if real.returncode else answer.path in real.stdout.split()
