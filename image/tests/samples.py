"""Settings that both the quick tests and the booted image use."""

import shlex

IMAGER_COMMAND_LINE = " systemd.run=/boot/firstrun.sh systemd.run_success_action=reboot systemd.unit=kernel-command-line.target"


def imager_script(*calls):
    """The calls as Raspberry Pi Imager makes them, each with a fallback that must not be run."""
    script = "#!/bin/sh\n\nset +e\n\n"
    for call in calls:
        is_user = call[0] == "userconf"
        program = "/usr/lib/userconf-pi/userconf" if is_user else "/usr/lib/raspberrypi-sys-mods/imager_custom"
        script += f"if [ -f {program} ]; then\n   {program} {shlex.join(call[is_user:])}\nelse\n   touch /run/imager-ran\nfi\n"
    return script.encode()


def filled_in(template, **values):
    """aibox.txt with those values typed in."""
    lines = template.splitlines(keepends=True)
    for name, value in values.items():
        (index,) = (index for index, line in enumerate(lines) if line.startswith(f"{name} ="))
        lines[index] = lines[index].replace(lines[index].rstrip(), f"{name} = {value}")
    return "".join(lines)
