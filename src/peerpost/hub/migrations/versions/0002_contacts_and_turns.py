"""A secret for each contact link, a turn for each profile, and mail that no quota refuses."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("spaces", sa.Column("contact", sa.Text(), nullable=False, server_default=""))
    spaces = sa.table("spaces", sa.column("id"), sa.column("contact"))
    for space in op.get_bind().scalars(sa.select(spaces.c.id)).all():
        op.execute(
            spaces.update().where(spaces.c.id == space).values(contact=secrets.token_hex(16))
        )
    op.add_column(
        "parcels", sa.Column("is_upkeep", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.execute("UPDATE parcels SET is_upkeep = (kind = 'report')")
    op.create_index("roles_by_profile", "roles", ["did"])
    # Restoring an older dump with pg_restore leaves the tables that the dump does not have.
    op.execute("DROP TABLE IF EXISTS turns")
    op.create_table(
        "turns",
        sa.Column("did", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("did"),
    )
