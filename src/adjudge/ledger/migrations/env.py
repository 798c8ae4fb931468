from alembic import context

given = context.config.attributes
context.configure(given["connection"], version_table=given.get("version_table", "alembic_version"))
context.run_migrations()
