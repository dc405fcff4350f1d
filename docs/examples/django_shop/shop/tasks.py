from decimal import Decimal

from django.tasks import task

from forebay import Worker, current_job
from shop.models import Order

worker = Worker()


def call_the_bank(amount: Decimal, reference: str) -> str:
    print(f"Charging {amount}")
    return f"charge-{reference}"


# Forebay's own tasks have typed arguments, and a quota for each function.
@worker.task(rate="10/s")
def charge(order_id: int, amount: Decimal) -> None:
    job = current_job()
    charge_id = job.step("bank", call_the_bank, amount, job.key)  # a retry does not charge again
    Order.objects.filter(id=order_id).update(charge=charge_id)


# Django's tasks work too, as do those of any installed app.
@task
def send_confirmation(order_id):
    order = Order.objects.get(id=order_id)
    print(f"Mailing {order.email}")
    return order.email
