"""Run by siren_service.store.migrate, which holds the lock and owns the transaction."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
with context.begin_transaction():
    context.run_migrations()
