"""The schema as it is now. A test proves that the migrations add up to it.

Times are seconds since the epoch, by the database's clock.
"""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Text

metadata = sa.MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _table(name: str, *parts: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(name, metadata, *parts)


# What all processes of a hub share: the key for tokens, the self-signed certificate, and where
# the tables lay when a process last started.
secrets = _table(
    "secrets",
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# Where the hub's processes listen, and what a login made there calls the hub.
addresses = _table(
    "addresses",
    Column("address", Text, primary_key=True),
    Column("identity", Text, nullable=False),
    Column("heard_at", Double, nullable=False),
)

spent_challenges = _table(
    "spent_challenges",
    Column("nonce", Text, primary_key=True),
    Column("at", Double, nullable=False),
)

spaces = _table(
    "spaces",
    Column("id", Text, primary_key=True),  # platform.northwind
    Column("organization", Text, nullable=False),
    Column("listed", Boolean, nullable=False),
    Column("contact", Text, nullable=False, server_default=""),  # its contact link's secret
)

# `revoked` stays behind as a role, because it also stops the replies that need no grant.
roles = _table(
    "roles",
    Column("space", Text, ForeignKey("spaces.id"), primary_key=True),
    Column("did", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("suspended", Boolean, nullable=False),
    sa.CheckConstraint("role IN ('admin', 'member', 'guest', 'revoked')", name="known_role"),
    Index("roles_by_profile", "did"),
)

# Which copy of each profile's state folder collects its mail.
turns = _table(
    "turns",
    Column("did", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("number", BigInteger, nullable=False),
)

invites = _table(
    "invites",
    Column("digest", Text, primary_key=True),
    Column("space", Text, ForeignKey("spaces.id"), nullable=False),
    Column("role", Text, nullable=False),
    Column("issuer", Text),
    Column("expires_at", Double, nullable=False),
    Column("used_by", Text),
    Index("invites_by_space", "space"),
)

audit = _table(
    "audit",
    Column("seq", _SERIAL, primary_key=True),
    Column("space", Text, ForeignKey("spaces.id"), nullable=False),
    Column("at", Double, nullable=False),
    Column("actor", Text),
    Column("action", Text, nullable=False),
    Column("subject", Text),
    Column("role", Text),
    Index("audit_by_space", "space", "seq"),
)

# The profiles whose home Space is on this hub.
residents = _table(
    "residents",
    Column("did", Text, primary_key=True),
    Column("space", Text, ForeignKey("spaces.id"), nullable=False),
    Column("name", Text, nullable=False),
    Column("heard_at", Double, nullable=False),
    Column("revision", Text),
    sa.UniqueConstraint("space", "name", name="one_holder_per_name"),
)

former_profile_names = _table(
    "former_profile_names",
    Column("space", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("did", Text, ForeignKey("residents.did", ondelete="CASCADE"), nullable=False),
    Column("ends_at", Double, nullable=False),
)

cards = _table(
    "cards",
    Column("did", Text, ForeignKey("residents.did", ondelete="CASCADE"), primary_key=True),
    Column("session", Text, primary_key=True),
    Column("live", Boolean, nullable=False),
    Column("since", Double, nullable=False),
    Column("card", Text, nullable=False),  # a wire.Card
)

session_names = _table(
    "session_names",
    Column("did", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("session", Text, primary_key=True),
    Column("is_handle", Boolean, nullable=False),
    Column("ends_at", Double),  # set for a name from before a rename
    sa.ForeignKeyConstraint(["did", "session"], ["cards.did", "cards.session"], ondelete="CASCADE"),
    Index("session_names_by_card", "did", "session"),
)

parcels = _table(
    "parcels",
    Column("position", _SERIAL, primary_key=True),
    # Acknowledged by this and not by position, which a restored database would use again.
    Column("ticket", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("recipient", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("role", Text),
    Column("sender_name", Text),
    Column("sender_space", Text),
    Column("posted_at", Double, nullable=False),
    Column("chars", Integer, nullable=False),
    Column("sealed", Text, nullable=False),
    Column("is_upkeep", Boolean, nullable=False, server_default=sa.false()),  # a report or a marker
    sa.UniqueConstraint("sender", "recipient", "id", name="one_copy_per_id"),
    Index("parcels_by_recipient", "recipient", "position"),
)
