"""`endcap forget`."""

from typing import TYPE_CHECKING

import click

from endcap_cli.options import registry_option
from endcap_cli.terminal import plain

if TYPE_CHECKING:
    from endcap_services.registry.registry import Registry


@click.command()
@click.argument("customer_id")
@registry_option
def forget(customer_id: str, registry: "Registry") -> None:
    """Forget a customer or user, for good.

    Their personal answers stop, their feedback and cache entries are deleted, and later training leaves them out.
    """
    from endcap_services.registry import fleet

    # An erasure in the wrong home would look just like one that had worked.
    if not registry.names():
        raise click.ClickException(f"{plain(registry.name)} has no models; give the server's home with --home")
    result = fleet.forget(registry, customer_id)
    click.echo(f"Forgotten, and {result.deleted_events:,} feedback events deleted.")
    click.echo("Stored versions hold them until you retrain and run `endcap models prune --retention-days DAYS`.")
    if result.unconfirmed_workers:
        click.echo(f"These workers have not confirmed it yet: {plain(', '.join(result.unconfirmed_workers))}", err=True)
