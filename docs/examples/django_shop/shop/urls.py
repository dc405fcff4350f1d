from django.db import transaction
from django.forms import modelform_factory
from django.http import Http404, JsonResponse
from django.tasks.exceptions import TaskResultDoesNotExist
from django.urls import path

from shop.models import Order
from shop.tasks import charge, send_confirmation

OrderForm = modelform_factory(Order, fields=["email", "total"])


def place_order(request):
    if not (form := OrderForm(request.POST)).is_valid():
        return JsonResponse(form.errors, status=400)
    with transaction.atomic():  # the order and its two jobs are stored together, even while Forebay is down
        order = form.save()
        charge.enqueue(order.id, order.total)
        confirmation = send_confirmation.enqueue(order.id)
    return JsonResponse({"confirmation": confirmation.id}, status=201)


def show_confirmation(request, id):
    try:
        return JsonResponse({"status": send_confirmation.get_result(id).status})
    except TaskResultDoesNotExist:
        raise Http404 from None


urlpatterns = [path("orders", place_order), path("confirmations/<id>", show_confirmation)]
