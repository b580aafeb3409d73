"""Completion in bash, where click's own fails on names such as `web:test` and quotes nothing."""

import os
import re
import shlex

from click.shell_completion import BashComplete, split_arg_string


class Bash(BashComplete):
    # bash cuts COMP_WORDS at colons, so the line is split here. $2 is the part that it replaces.
    source_template = """\
%(complete_func)s() {
    mapfile -t COMPREPLY < <(
        env COMP_LINE="${COMP_LINE:0:COMP_POINT}" COMP_PART="$2" %(complete_var)s=bash_complete "$1"
    )
    [[ ${COMPREPLY[0]} ]] || COMPREPLY=()
}
complete -o default -o nosort -F %(complete_func)s %(prog_name)s
"""

    def complete(self) -> str:
        # With one more letter, the last word is the one at the cursor even if that is empty.
        line = os.environ.get("COMP_LINE", "") + "x"
        *before, last = split_arg_string(line)
        typed, part = last[:-1], os.environ.get("COMP_PART", "")
        endings = [item.value[len(typed) :] for item in self.get_completions(before[1:], typed)]
        if _ends_in_quotes(line):
            endings = [each for each in endings if not re.search(r"""["'`$!\\]""", each)]
        else:
            endings = [re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", each) for each in endings]
        return "\n".join(part + each for each in endings)


def _ends_in_quotes(line: str) -> bool:
    try:
        shlex.split(line)
    except ValueError:
        return True
    return False
