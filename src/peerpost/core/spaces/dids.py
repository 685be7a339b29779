"""The ids of Spaces, and their parts. A Space's is `name.organization`.

A profile's id is its Ed25519 public key, spelled as a did:key. A session's adds `/<its id>`.
"""

PROFILE = "did:key:z6Mk[1-9A-HJ-NP-Za-km-z]{44}"
SESSION_ID = "[a-z0-9][a-z0-9._:+-]{0,127}"


def of_session(profile_did: str, session_id: str) -> str:
    return f"{profile_did}/{session_id}"


def profile_of(session_did: str) -> str:
    return session_did.partition("/")[0]


def session_of(session_did: str) -> str:
    return session_did.partition("/")[2]


def organization_of(space: str) -> str:
    return space.partition(".")[2]
