# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Masks the credentials that servers quote in their messages. Every line of output, and every snapshot, passes here."""

from __future__ import annotations

import re

MASK = "<redacted>"
_VALUE = r"""(?:\\?"[^"\n]*"?|'[^'\n]*'?|[^\s"',;&]+)"""
_PASSWORD = r"(?:passw(?:or)?d|pwd|passphrase|(?<=_)(?:pass|pw))"
_ANY_SECRET = (
    rf"(?:{_PASSWORD}|secret|token|credentials?|(?:api|access|private|secret|certificate|client)[-_]?key(?:-data)?)"
)
# What comes before the secret is kept. Each also fits a text that was cut short.
_SECRET = re.compile(
    "|".join(
        (
            r"(://)[^/\s]+(?=@)",
            rf"""({_ANY_SECRET}(?:\\?["']\s*:\s*|\s?=(?!=) ?)|{_PASSWORD}: ?|--[a-z-]{{0,30}}{_ANY_SECRET} )(?!{MASK}){_VALUE}""",
            # After these words and a colon, a message may also go on in plain words, as in "token: expired".
            rf"({_ANY_SECRET}: |\b(?:Bearer|Basic) )(?=[\w+/=.~-]{{16}})(?![a-z./-]+(?![\w+=~]))[\w+/=.~-]+",
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)",
            # A PEM file in base64, a JWT, and kubeadm's join token.
            r"(?-i:LS0tLS1CRUdJTi[\w+/=]*|\beyJ[\w-]{6,}\.[\w.-]*|(?<![\w.-])[a-z0-9]{6}\.[a-z0-9]{16}(?![\w-]))",
        )
    ),
    re.IGNORECASE,
)
# Several times quicker, and most texts have none of these.
_SIGN = re.compile(r"@|pass|pw|secret|token|credential|key|bearer|basic|ls0t|eyj|\.[a-z0-9]{16}")


def masked(text: str) -> str:
    if not _SIGN.search(text.lower()):
        return text
    return _SECRET.sub(lambda found: "".join(filter(None, found.groups())) + MASK, text)
