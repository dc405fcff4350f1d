"""Types that tasks take and return."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Generic, TypeVar
from uuid import UUID

from pydantic import BaseModel, Field

T = TypeVar("T")


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Line:
    sku: UUID
    price: Decimal
    colour: Colour = Colour.RED


@dataclass
class DiscountedLine(Line):
    discount: int = 0


class Order(BaseModel):
    placed_at: datetime = Field(alias="placedAt")
    lines: list[Line]
    weight: float = 0.0


@dataclass
class Page(Generic[T]):
    items: list[T]


LINE = Line(UUID(int=7), Decimal("19.90"), Colour.BLUE)
ORDER = Order(placedAt=datetime.fromisoformat("2027-01-31T09:30:00+01:00"), lines=[LINE])
