"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "addresses",
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("heard_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("address"),
    )
    op.create_table(
        "parcels",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("ticket", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=True),
        sa.Column("sender_name", sa.Text(), nullable=True),
        sa.Column("sender_space", sa.Text(), nullable=True),
        sa.Column("posted_at", sa.Double(), nullable=False),
        sa.Column("chars", sa.Integer(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("sender", "recipient", "id", name="one_copy_per_id"),
    )
    op.create_index("parcels_by_recipient", "parcels", ["recipient", "position"])
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "spaces",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("organization", sa.Text(), nullable=False),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "spent_challenges",
        sa.Column("nonce", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("nonce"),
    )
    op.create_table(
        "audit",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["space"],
            ["spaces.id"],
        ),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("audit_by_space", "audit", ["space", "seq"])
    op.create_table(
        "invites",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("issuer", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("used_by", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["space"],
            ["spaces.id"],
        ),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("invites_by_space", "invites", ["space"])
    op.create_table(
        "residents",
        sa.Column("did", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("heard_at", sa.Double(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["space"],
            ["spaces.id"],
        ),
        sa.PrimaryKeyConstraint("did"),
        sa.UniqueConstraint("space", "name", name="one_holder_per_name"),
    )
    op.create_table(
        "roles",
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("did", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("suspended", sa.Boolean(), nullable=False),
        sa.CheckConstraint("role IN ('admin', 'member', 'guest', 'revoked')", name="known_role"),
        sa.ForeignKeyConstraint(
            ["space"],
            ["spaces.id"],
        ),
        sa.PrimaryKeyConstraint("space", "did"),
    )
    op.create_table(
        "cards",
        sa.Column("did", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("card", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["did"], ["residents.did"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("did", "session"),
    )
    op.create_table(
        "former_profile_names",
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("did", sa.Text(), nullable=False),
        sa.Column("ends_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["did"], ["residents.did"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("space", "name"),
    )
    op.create_table(
        "session_names",
        sa.Column("did", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("is_handle", sa.Boolean(), nullable=False),
        sa.Column("ends_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["did", "session"], ["cards.did", "cards.session"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("did", "name", "session"),
    )
    op.create_index("session_names_by_card", "session_names", ["did", "session"])
