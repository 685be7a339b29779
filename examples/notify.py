"""Show one of peerpost's events as a desktop notification.

    peerpost config notify_command '["python3", "/path/to/notify.py"]'

The text is another session's, so it is passed as data and never becomes part of a script.
"""

import json
import os
import subprocess
import sys
from html import escape

APPLESCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "peerpost"\nend run'
POWERSHELL = """
Add-Type -AssemblyName System.Windows.Forms, System.Drawing
$icon = New-Object System.Windows.Forms.NotifyIcon
$icon.Icon, $icon.Visible = [System.Drawing.SystemIcons]::Information, $true
$icon.ShowBalloonTip(8000, 'peerpost', $env:PEERPOST_TEXT, 'Info')
Start-Sleep 8
$icon.Dispose()
"""

text = json.load(sys.stdin)["text"]
if sys.platform == "win32":
    os.environ["PEERPOST_TEXT"] = text
    command = ["powershell", "-NoProfile", "-Command", POWERSHELL]
elif sys.platform == "darwin":
    command = ["osascript", "-e", APPLESCRIPT, "--", text]
else:
    # Some clients start peerpost with few variables.
    os.environ.setdefault("DBUS_SESSION_BUS_ADDRESS", f"unix:path=/run/user/{os.getuid()}/bus")
    command = ["notify-send", "--", "peerpost", escape(text, quote=False)]
sys.exit(subprocess.call(command))
