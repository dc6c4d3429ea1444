"""Searching the timetable, which never changes."""

from typing import Literal, TypedDict

from database import FLIGHTS, Record

from oloproof import ToolError

Cabin = Literal["basic_economy", "economy", "business"]
CITIES = {
    "SFO": "San Francisco", "JFK": "New York", "LAX": "Los Angeles", "ORD": "Chicago",
    "DFW": "Dallas", "DEN": "Denver", "SEA": "Seattle", "ATL": "Atlanta", "MIA": "Miami",
    "BOS": "Boston", "PHX": "Phoenix", "IAH": "Houston", "LAS": "Las Vegas", "MCO": "Orlando",
    "EWR": "Newark", "CLT": "Charlotte", "MSP": "Minneapolis", "DTW": "Detroit",
    "PHL": "Philadelphia", "LGA": "LaGuardia",
}  # fmt: skip


class Leg(TypedDict):
    flight_number: str
    date: str


def available(origin: str, date: str, destination: str | None = None) -> list[Record]:
    return [
        {key: value for key, value in flight.items() if key != "dates"} | flight["dates"][date]
        for flight in FLIGHTS.values()
        if flight["origin"] == origin
        and destination in (None, flight["destination"])
        and flight["dates"].get(date, {}).get("status") == "available"
    ]


def with_one_stop(origin: str, destination: str, date: str) -> list[list[Record]]:
    journeys = []
    for first in available(origin, date):
        arrival = first["scheduled_arrival_time_est"]
        day = f"{date[:-2]}{int(date[-2:]) + 1:02}" if "+1" in arrival else date
        for second in available(first["destination"], day, destination):
            if second["scheduled_departure_time_est"] >= arrival:
                # As in the recordings, an overnight connection shows the first day's seats and prices.
                shown = FLIGHTS[second["flight_number"]]["dates"][date]
                journeys.append([first | {"date": date}, second | shown | {"date": day}])
    return journeys


def priced(leg: Leg, cabin: Cabin, passengers: int) -> Record:
    number, date = leg["flight_number"], leg["date"]
    if number not in FLIGHTS:
        raise ToolError(f"flight {number} not found")
    flight = FLIGHTS[number]
    day = flight["dates"].get(date, {})
    if day.get("status") != "available":
        raise ToolError(f"flight {number} not available on date {date}")
    if day["available_seats"][cabin] < passengers:
        raise ToolError(f"not enough seats on flight {number}")
    route = {"origin": flight["origin"], "destination": flight["destination"]}
    return {**leg, "price": day["prices"][cabin], **route}
