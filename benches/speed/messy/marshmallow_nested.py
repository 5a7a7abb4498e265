"""Checks some orders."""

from marshmallow import Schema, ValidationError, fields, validates


class Address(Schema):
    street = fields.String(required=True)
    floor = fields.Integer()

    @validates("floor")
    def check_floor(self, value: int) -> None:
        if value > 200:
            raise ValidationError("too high")


class Order(Schema):
    number = fields.Integer(required=True)
    note = fields.String()
    address = fields.Nested(Address)


ORDERS = [
    {"number": 1, "address": {"street": "High Street", "floor": 2}},
    {"number": 2, "note": "by Friday"},
    {"number": 3, "address": "High Street"},
]
for order in ORDERS:
    errors = Order().validate(order)
    print(order["number"], sorted(errors) or "fine")
