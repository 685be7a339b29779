import os
import subprocess
import sys

from tests.rig.spaces.hubs import card


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(home, hub, admin):
    bob = admin.recruit("bob")
    bob.show(card("s1", "api"))
    bob.write(admin)  # so that no collection waits
    # With a real Space and member, requests get past the first check.
    (home.project / "schemathesis.toml").write_text(
        f'[parameters]\n"path.space" = "{admin.space}"\n"path.did" = "{bob.did}"\n'
        f'"body.space" = "{admin.space}"\n'
        # That is how a caller with no turn hears that another copy has one. The log tells the rest.
        '[[operations]]\ninclude-path = "/v1/collections"\n'
        'checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "503"]\n'
    )
    errors = hub.output().count("ERROR")
    done = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run"),
            f"https://{hub.address}/v1/openapi.json",
            "--tls-verify=false",
            f"--header=authorization: {admin.headers()['authorization']}",
            "--checks=not_a_server_error,response_schema_conformance,status_code_conformance",
            *("--seed=7", "--max-examples=15", "--phases=fuzzing", "--generation-database=none"),
            "--suppress-health-check=all",
        ],
        env=dict(os.environ),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert hub.output().count("ERROR") == errors, hub.output()
    assert "Tested: 21" in done.stdout, done.stdout
