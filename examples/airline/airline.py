"""The environment: the fourteen tools of tau-bench's airline."""

import re
from typing import Any, Literal, TypedDict

from database import RESERVATIONS, USERS, Record, Table
from flights import CITIES, Cabin, Leg, available, priced, with_one_stop

from oloproof import EndConversation, ToolError, tool

INSURANCE, BAG = 30, 50


class Passenger(TypedDict):
    first_name: str
    last_name: str
    dob: str


class Payment(TypedDict):
    payment_id: str
    amount: float


class Airline:
    def __init__(self, _initial_state: None) -> None:
        self.reservations = Table("reservation", RESERVATIONS)
        self.users = Table("user", USERS)

    def state(self) -> dict[str, Any]:
        return {"reservations": self.reservations.changes(), "users": self.users.changes()}

    @tool
    def get_user_details(self, user_id: str) -> Record:
        """Gives a user's profile, payment methods and reservation ids."""
        return self.users[user_id]

    @tool
    def get_reservation_details(self, reservation_id: str) -> Record:
        """Gives a reservation."""
        return self.reservations[reservation_id]

    @tool
    def list_all_airports(self) -> dict[str, str]:
        """Gives the city of each airport code."""
        return CITIES

    @tool
    def search_direct_flight(self, origin: str, destination: str, date: str) -> list[Record]:
        """Finds nonstop flights between two airport codes. A date is written YYYY-MM-DD."""
        return available(origin, date, destination)

    @tool
    def search_onestop_flight(self, origin: str, destination: str, date: str) -> list[list[Record]]:
        """Finds journeys with one stop between two airport codes. A date is written YYYY-MM-DD."""
        return with_one_stop(origin, destination, date)

    @tool
    def book_reservation(
        self,
        user_id: str,
        origin: str,
        destination: str,
        flight_type: Literal["one_way", "round_trip"],
        cabin: Cabin,
        flights: list[Leg],
        passengers: list[Passenger],
        payment_methods: list[Payment],
        total_baggages: int,
        nonfree_baggages: int,
        insurance: Literal["yes", "no"],
    ) -> Record:
        """Makes a reservation. The payments must add up to its price exactly."""
        user = self.users[user_id]
        legs = [priced(leg, cabin, len(passengers)) for leg in flights]
        fare = sum(leg["price"] for leg in legs) + (INSURANCE if insurance == "yes" else 0)
        price = fare * len(passengers) + BAG * nonfree_baggages
        methods = user["payment_methods"]
        for payment in payment_methods:
            key = payment["payment_id"]
            if key not in methods:
                raise ToolError(f"payment method {key} not found")
            if methods[key].get("amount", payment["amount"]) < payment["amount"]:
                raise ToolError(f"not enough balance in payment method {key}")
        if (paid := sum(payment["amount"] for payment in payment_methods)) != price:
            raise ToolError(
                f"payment amount does not add up, total price is {price}, but paid {paid}"
            )

        for payment in payment_methods:
            match methods.get(payment["payment_id"]):
                case {"source": "gift_card"} as card:
                    card["amount"] -= payment["amount"]
                case {"source": "certificate"}:
                    del methods[payment["payment_id"]]
        new_ids = (f"HATHA{letter}" for letter in "TUV")
        key = next((key for key in new_ids if key not in self.reservations), "HATHAV")
        user["reservations"].append(key)
        self.reservations.touched[key] = {
            "reservation_id": key,
            "user_id": user_id,
            "origin": origin,
            "destination": destination,
            "flight_type": flight_type,
            "cabin": cabin,
            "flights": legs,
            "passengers": passengers,
            "payment_history": payment_methods,
            "created_at": "2024-05-15T15:00:00",
            "total_baggages": total_baggages,
            "nonfree_baggages": nonfree_baggages,
            "insurance": insurance,
        }
        return self.reservations[key]

    @tool
    def cancel_reservation(self, reservation_id: str) -> Record:
        """Cancels a whole reservation, and refunds its payments."""
        reservation = self.reservations[reservation_id]
        history = reservation["payment_history"]
        history += [{"payment_id": it["payment_id"], "amount": -it["amount"]} for it in history]
        reservation["status"] = "cancelled"
        return reservation

    @tool
    def update_reservation_flights(
        self, reservation_id: str, cabin: Cabin, flights: list[Leg], payment_id: str
    ) -> Record:
        """Replaces a reservation's flights. List all of them, even those that stay the same."""
        reservation = self.reservations[reservation_id]
        old, passengers = reservation["flights"], len(reservation["passengers"])
        kept = {(it["flight_number"], it["date"], reservation["cabin"]): it for it in old}
        legs = []
        for leg in flights:
            if same := kept.get((leg["flight_number"], leg["date"], cabin)):
                legs.append(
                    {**leg, **{key: same[key] for key in ("price", "origin", "destination")}}
                )
            else:
                legs.append(priced(leg, cabin, passengers))
        difference = sum(leg["price"] for leg in legs) - sum(leg["price"] for leg in old)
        self._charge(reservation, payment_id, difference * passengers)
        reservation["flights"] = legs
        return reservation

    @tool
    def update_reservation_baggages(
        self, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
    ) -> Record:
        """Sets how many bags a reservation has, and how many of them are paid for."""
        reservation = self.reservations[reservation_id]
        added = max(0, nonfree_baggages - reservation["nonfree_baggages"])
        self._charge(reservation, payment_id, BAG * added)
        reservation.update(total_baggages=total_baggages, nonfree_baggages=nonfree_baggages)
        return reservation

    @tool
    def update_reservation_passengers(
        self, reservation_id: str, passengers: list[Passenger]
    ) -> Record:
        """Replaces a reservation's passengers with as many others."""
        reservation = self.reservations[reservation_id]
        if len(passengers) != len(reservation["passengers"]):
            raise ToolError("number of passengers does not match")
        reservation["passengers"] = passengers
        return reservation

    @tool
    def send_certificate(self, user_id: str, amount: float) -> str:
        """Gives a user a travel certificate."""
        methods = self.users[user_id]["payment_methods"]
        for key in (f"certificate_{number}" for number in range(3221322, 3221325)):
            if key not in methods:
                methods[key] = {"source": "certificate", "amount": amount, "id": key}
                return f"Certificate {key} added to user {user_id} with amount {amount}."
        raise ToolError("this user has had too many certificates")

    @tool
    def calculate(self, expression: str) -> str:
        """Works out an expression of numbers, parentheses and + - * /."""
        if not re.fullmatch(r"[\d+\-*/(). ]+", expression) or "**" in expression:
            raise ToolError("invalid characters in expression")
        try:
            return str(round(float(eval(expression)), 2))
        except (SyntaxError, ArithmeticError, TypeError) as error:
            raise ToolError(str(error)) from None

    @tool
    def think(self, thought: str) -> str:
        """Notes a thought. It finds nothing out, and changes nothing."""
        return ""

    @tool
    def transfer_to_human_agents(self, summary: str) -> EndConversation:
        """Hands the user to a person, if they ask for one or the other tools cannot help."""
        return EndConversation("Transfer successful")

    def _charge(self, reservation: Record, payment_id: str, amount: float) -> None:
        method = self.users[reservation["user_id"]]["payment_methods"].get(payment_id)
        if not method:
            raise ToolError("payment method not found")
        if method["source"] == "certificate":
            raise ToolError("certificate cannot be used to update reservation")
        if method["source"] == "gift_card":
            if method["amount"] < amount:
                raise ToolError("gift card balance is not enough")
            method["amount"] -= amount
        if amount:
            reservation["payment_history"].append({"payment_id": payment_id, "amount": amount})
