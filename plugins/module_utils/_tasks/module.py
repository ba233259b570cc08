# Copyright (c) the vks.remediation authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What every module does around its work: options in, a result without credentials out."""

from __future__ import annotations

import gc
import json
import signal
from collections.abc import Callable

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._model.objects import Json
from .._options.catalog import INTERNAL, spec_of
from .._util import deps
from .._util.errors import VksError
from .result import run_task
from .session import Session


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
        return run_task(name, options | json.loads(options[INTERNAL] or "{}"), check_mode, work)
    except VksError as error:
        return {"failed": True, "msg": str(error)}


def run_module(name: str, work: Callable[[Session], None]) -> None:
    module = AnsibleModule(argument_spec=spec_of(name), supports_check_mode=True)
    if deps.MISSING:
        module.fail_json(msg=missing_required_lib(deps.MISSING))
    result = run_in_this_process(name, module.params, module.check_mode, work)
    for warning in result.pop("warnings", ()):
        module.warn(warning)

    (module.fail_json if result.pop("failed") else module.exit_json)(**result)
