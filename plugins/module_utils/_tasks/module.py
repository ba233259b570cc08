# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What every module does around its work: options in, a result without credentials out."""

from __future__ import annotations

import gc
import signal
from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._model.objects import Json
from .._options.catalog import spec_of
from .._util import deps as _deps
from .._util.errors import VksError
from .result import run_task
from .session import Session

_MAY_HOLD_CREDENTIALS = ("kubeconfig", "proxy", "vcenter_proxy", "api_key", "password", "vcenter_password")


class _Module(AnsibleModule):  # type: ignore[misc]
    """Keeps an inline kubeconfig out of sight without no_log, which would also blank "v1" in every result."""

    def log(self, msg: str, log_args: Any = None) -> None:
        if not msg.startswith("Invoked with"):
            super().log(msg, log_args)

    def _invocation(self) -> Json:
        hidden = {name: "********" for name in _MAY_HOLD_CREDENTIALS if self.params.get(name)}
        return {"module_args": self.params | hidden}

    def exit_json(self, **kwargs: Any) -> None:
        super().exit_json(invocation=self._invocation(), **kwargs)

    def fail_json(self, msg: str, **kwargs: Any) -> None:
        super().fail_json(msg=msg, invocation=self._invocation(), **kwargs)


def _unwind(signal_number: int, _frame: object) -> None:
    raise SystemExit(128 + signal_number)


def run_in_this_process(name: str, options: Json, check_mode: bool, work: Callable[[Session], None]) -> Json:
    """For a process that ends with the task."""
    # Parsed objects hold no cycles, and the collector would walk them all again and again.
    gc.set_threshold(1_000_000, 50, 50)
    if options.get("vcenter_hostname"):
        # A cancelled job then still logs out.
        signal.signal(signal.SIGTERM, _unwind)
    try:
        return run_task(name, options, check_mode, work)
    except VksError as error:
        return {"failed": True, "msg": str(error)}


def run_module(name: str, work: Callable[[Session], None]) -> None:
    module = _Module(argument_spec=spec_of(name), supports_check_mode=True)
    if _deps.MISSING:
        module.fail_json(msg=missing_required_lib(_deps.MISSING))
    result = run_in_this_process(name, module.params, module.check_mode, work)
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    if not module._diff:
        result.pop("diff", None)
    (module.fail_json if result.pop("failed") else module.exit_json)(**result)
