"""Finds what is private in a text: who, where, which card, and what would let a reader in."""

from __future__ import annotations

import ipaddress
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple


class Private(NamedTuple):
    kind: str  # user, owner (perhaps a user), host, address, email, uuid, serial, secret, or hidden (on request)
    text: str
    after: str = ""  # what comes before a secret, which tells a short one from a word


_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?<=[_?&-])(?:key|pass|pwd|auth|sig)|apikey)"
SECRET_NAME = re.compile(rf"{_SECRET_WORD}(?![a-z])|cookie|signature", re.IGNORECASE)
_NAME = r"[^\W_][\w.-]{0,62}(?<![.-])"
_HOST = r"[A-Za-z][A-Za-z0-9_.-]{0,120}(?<![.-])"
_VALUE = r"""(?:"([^"\n]{1,4096})"|'([^'\n]{1,4096})'|([^\s"'&,;]{1,4096}))"""
_DOMAINS = "com|org|net|edu|gov|mil|io|ai|cloud|local|localdomain|internal|lan|corp|cluster|uk|de|fr|cn|jp|ch|ca|nl|eu"

# In each pattern, the last group that takes part is the private text. Every repeat is bounded: logs are untrusted.
_PATTERNS = {
    "secret": (
        r"(?<=://)[^\s/:@]{0,256}:([^\s/]{1,512})@",
        r"(?<=://)([^\s/:@]{16,512})@",
        r"(?<![^\s\"'=])[\w.-]{0,64}:([^\s/:@]{4,128})@[\w-]{1,63}\.",  # the same, in a line that was cut
        rf"(?i){_SECRET_WORD}(?:_\w{{1,30}})?=(?!=){_VALUE}",
        rf"(?i)(?:[_-]token|secret|passw(?:or)?d|(?:api|access|private)[_-]?key)[\"']? ?[:=] {{0,4}}{_VALUE}",
        rf"(?i)(?<![\w-])--[\w-]{{0,30}}(?:token|secret|password|key) (?!-){_VALUE}",
        r"(?i)\b(?:bearer|authorization[\"']?: [\"']?\w{1,10}|token[\"']?:?) [\"']?"
        r"(?=[\w+/.=-]{0,60}\d)([\w+/.=-]{12,4096})",
        r"(?i)signature=([\w%+/=-]{16,4096})",
        r"(?<![A-Za-z0-9])((?:hf|gh[pousr]|github_pat|wandb_v1|npm|[sr]k_live)_(?=\w{0,40}[A-Z\d])\w{16,255})",
        r"(?<![A-Za-z0-9])((?:sk|glpat|nvapi|pypi|xox[abeprs])-(?=[\w-]{0,40}[A-Z\d])[\w-]{16,512})",
        r"(?<![A-Za-z0-9])((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,2048}\.[\w-]{8,4096}\.[\w-]{0,2048})",
        r"PRIVATE KEY-----((?:\\n|[\w+/= ]){16,8192})",
    ),
    "uuid": (
        r"(?<![A-Za-z0-9])((?:MIG-)?(?:GPU|MIG)-(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{1,12}){0,4}|[0-9a-f]{4,7}))(?!\w)",
        r"(?i)uuid\W{1,6}([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
    ),
    "serial": (r"(?i)serial(?:[ _]?(?:number|no\.?))?[\"']?[ :=]{1,60}[\"']?((?=[A-Z]{0,8}\d)[A-Z0-9]{8,32})",),
    "email": (
        rf"(?<![\w.+:-])([\w.+-]{{1,64}}@(?:[A-Za-z0-9-]{{1,63}}\.){{1,6}}(?:{_DOMAINS}|(?!so)[a-z]{{2}}))(?![\w:])",
    ),
    "user": (
        r"(?i)(?:\b[a-z]:|/mnt/[a-z]|/[a-z])[\\/]{1,4}Users[\\/]{1,4}([^\\/:*?\"<>|\n]{1,64})(?=[\\/])",
        rf"[\\/](?:(?:home|Users|users)[sS\d]{{0,2}}|u|people)[\\/]{{1,4}}(?:\w/){{0,2}}({_NAME}(?:@{_HOST})?)",
        rf"(?:/pytest-of-|/torchinductor_|\b(?:USER|USERNAME|LOGNAME|SLURM_JOB_USER)[\"']?(?:=|: )[\"']?)({_NAME})",
        rf"(?<![\w.@-])({_NAME})@{_HOST}(?::[~/]| [~/\w.-]{{1,60}}(?:\]| ?[$#%]))",
        rf"(?<=://)({_NAME})(?::[^\s/]{{0,512}})?@",
    ),
    "host": (
        rf"(?<![\w.@-]){_NAME}@({_HOST})(?::[~/]| [~/\w.-]{{1,60}}(?:\]| ?[$#%]))",
        rf"(?<=://)(?:[^\s/]{{1,800}}@)?({_HOST})",
        rf"(?<![\w./\\-])((?:[A-Za-z0-9-]{{1,63}}\.){{2,6}}(?:{_DOMAINS}))(?![\w(-]|\.\w)",
        rf"(?<![\w.-])({_HOST}):\d{{1,8}}:\d{{1,8}} \[\d{{1,3}}\]",  # NCCL
        rf"\[({_HOST}):\d{{4,8}}(?::\d)?\]",  # MPI
        rf"(?i)(?<![a-z])(?:host(?:name)?|node(?:name|list)|master_addr)[\"']? {{0,12}}[:=] ?[\"']?({_HOST})",
        rf"\b(?:[Hh]ost|JOB \d{{1,12}} ON|STEP [\d.]{{1,16}} ON) (?=[A-Za-z_.-]{{1,40}}\d)({_HOST})",
        # A TensorFlow graph has nodes too, such as `conv2d_1/Relu`.
        r"(?<![\[{])\b[Nn]ode[ :=]{1,2}([a-z][a-z0-9-]{0,40}(?:\d\d|-\d))(?![\w/-])",
        rf"(?:srun: error: ({_HOST}): task|slurmstepd-({_HOST}):|\bLinux ({_HOST}) \d\.\d{{1,2}}\.\d)",
        rf"\d\d:\d\d:\d\d\S{{0,13}} ({_HOST}) (?:kernel|[\w.-]{{1,40}}\[\d{{1,8}}\]):",  # syslog
        rf"(?:\b(?:to|on|at) |\[|\()(?=[A-Za-z_.-]{{1,40}}\d)({_HOST})(?:\]?:\d{{4,5}}|<\d{{4,5}}>|, \d{{4,5}}\))",
        r"\b(ip(?:-\d{1,3}){4}|(?:DESKTOP|LAPTOP)-[A-Z0-9]{7,8})\b",
    ),
    "owner": (rf"(?<![\w.-])/(?:scratch|media|run/media)/({_NAME})(?=/)",),
    "address": (r"(?<![\w:])((?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2})(?![\w:])",),
}
_FINDERS = [(kind, re.compile(pattern)) for kind, patterns in _PATTERNS.items() for pattern in patterns]

# Names that identify nobody. Many are also words of the GPU stack, and replacing those would garble a diagnosis.
_COMMON = re.compile(
    r"(?:user|host|address|email|hidden)\d*|root|admin|administrator|ubuntu|debian|centos|fedora|ec2-user|azureuser|jovyan|jupyter|runner"
    r"|vscode|docker|container|kubernetes|conda|(?:ana|mini)conda\d?|linuxbrew|public|default|shared|guest|nobody"
    r"|local|localhost|localdomain|home|users|app|apps|data|work|workspace|dev|test|build|bin|lib|lib64|opt|usr|tmp"
    r"|src|git|env|envs|venv|software|modules|node|server|cluster|main|master|worker|linux|windows|none|null|true"
    r"|false|unknown|error|nvidia|jetson|tegra|gpu\d?|cpu|cuda[\d.-]*|cudnn|nccl|python[\d.]*|(?:py)?torch|tf|jax"
    r"|tensorflow|cupy|ray|tesla|[ahbvtl]\d{1,3}|rtx\d*|rank\d*|oauth2?|x-access-token|version|name|net|no|yes|the|not|and|for|all|new|one",
    re.IGNORECASE,
)
_PUBLIC_SITE = re.compile(
    r"(?:^|\.)(?:nvidia\.c(?:om|n)|nvcr\.io|pytorch\.org|tensorflow\.org|jax\.dev|cupy\.dev|onnxruntime\.ai|python\.org"
    r"|github\.com|github\.io|readthedocs\.io|huggingface\.co|microsoft\.com|visualstudio\.com|aka\.ms|docker\.com"
    r"|googleapis\.com|ubuntu\.com|kernel\.org)$"
)
_SOURCE_FILE = re.compile(r"\.(?:py|c|cc|cpp|cu|cuh|h|hpp|so|dll|go|rs|log|out|txt)$")
_NO_SECRET = re.compile(
    r"\$\{?[A-Z_]+\}?$|<.*>$|\*+$|[{\[]|/[a-z]+/|~/|(?i:none|null|true|false|redacted\d*|\d{1,3})\W*$"
)
_IN_A_PATH = re.compile(r"[/\\][\w.=-]*\Z")

_QUAD = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_IPV6 = re.compile(r"(?<![\w:])[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w:])")
_BEFORE_ADDRESS = re.compile(
    r"(?:://|@|(?<![a-z])(?:ip|inet|addr|address|host|peer|server|node|endpoint|(?:eth|ib|en\w{1,6}|bond)\d)\W{1,4}"
    r"|connect\w* (?:to|from|with)\W{1,3}|\bby peer\W{1,3})$",
    re.IGNORECASE,
)
_AFTER_ADDRESS = re.compile(r"\]?:\d{2,5}\b|<\d{1,5}>|['\"]?, \d{4,5}\)")
_BEFORE_VERSION = re.compile(r"(?:[=<>~!]=|\.so\.|\bv|version\W{1,3})$", re.IGNORECASE)
_LIBRARY = re.compile(r"cu(?:dnn|blas|fft|rand|solver|sparse|tensor)|nv(?:infer|jpeg)|npp|tensorrt|trt", re.IGNORECASE)
_LARGEST_VERSION = (15, 30)  # No library of the GPU stack with a version in four parts has gone past either.


def find_private(text: str) -> Iterator[Private]:
    for kind, pattern in _FINDERS:
        for found in pattern.finditer(text):
            item = _secret(found) if kind == "secret" else Private(kind, found[found.lastindex or 0])
            if is_private(item):
                yield item
    for found in _IPV6.finditer(text):
        if len(found[0]) > 7 and re.search(r"\d", found[0]) and _is_address(found[0]):
            yield Private("address", found[0])


def _secret(found: re.Match[str]) -> Private:
    start, end = found.span(found.lastindex or 0)
    text, before = found.string[start:end], found.string[max(0, start - 200) : start]
    if _IN_A_PATH.search(before) and "://" not in before.split()[-1]:
        text = re.split(r"[/\\:]", text)[0]  # The rest of the path is no secret, and is needed.
    return Private("secret", text, found.string[found.start() : start])


def is_private(item: Private) -> bool:
    kind, text = item.kind, item.text
    if not text or kind == "hidden":
        return bool(text.strip())
    if kind == "secret":
        return not _NO_SECRET.match(text)
    if kind == "uuid":
        return "-0000-0000-0000-" not in text  # That is one of our own stand-ins.
    if kind == "host" and (_PUBLIC_SITE.search(text) or _SOURCE_FILE.search(text)):
        return False
    return len(text) > 1 and not _COMMON.fullmatch(text)


def find_addresses(text: str) -> Iterator[Private]:
    """The IPv4 addresses. `10.3.0.26` may as well be TensorRT's version, so all of a number's uses are weighed."""
    uses: dict[str, set[str]] = {}
    for found in _QUAD.finditer(text):
        before = text[max(0, found.start() - 60) : found.start()].rpartition("\n")[2]
        if _BEFORE_ADDRESS.search(before) or _AFTER_ADDRESS.match(text, found.end()):
            use = "address"
        elif _BEFORE_VERSION.search(before):
            use = "version"
        else:
            use = "near a library" if _LIBRARY.search(before) else "unclear"
        uses.setdefault(found[0], set()).add(use)
    for quad, seen in uses.items():
        major, minor = map(int, quad.split(".")[:2])
        likely = major > _LARGEST_VERSION[0] or minor > _LARGEST_VERSION[1] or (major == 10 and seen == {"unclear"})
        if _is_address(quad) and ("address" in seen or (likely and "version" not in seen)):
            yield Private("address", quad)


def _is_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified)


def own_identity(environ: Mapping[str, str] | None = None) -> list[Private]:
    """Who and where this process is, and the secrets among its variables: private wherever they turn up."""
    if environ is not None:
        return [*_identity(environ), *_identity(os.environ)]
    return _identity(os.environ)


def _identity(environ: Mapping[str, str]) -> list[Private]:
    users = [environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")]
    users += [re.split(r"[/\\]", environ.get(name, "").rstrip("/\\"))[-1] for name in ("HOME", "USERPROFILE")]
    hosts = [environ.get(name, "") for name in ("HOSTNAME", "COMPUTERNAME", "SLURMD_NODENAME", "SLURM_SUBMIT_HOST")]
    with suppress(ImportError, KeyError, AttributeError):  # Windows, a browser, or a user with no entry.
        hosts.append(os.uname().nodename)
        import pwd

        users.append(pwd.getpwuid(os.getuid()).pw_name)
    found = [Private("user", name) for name in users] + [Private("host", name) for name in hosts]
    for name, value in environ.items():
        # PWD, SSH_AUTH_SOCK and the like hold the path of something, and no secret.
        if SECRET_NAME.search(name) and len(value) >= 8 and not os.path.exists(value):
            found.append(Private("secret", value))
    return list(filter(is_private, found))
