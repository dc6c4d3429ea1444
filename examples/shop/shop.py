"""The environment: a shop's orders, and the tools that change them."""

from typing import Annotated, Any

from oloproof import EndConversation, ToolError, tool

OrderId = Annotated[str, "An order's id, such as A-100"]


class Shop:
    def __init__(self, initial_state: dict[str, Any]) -> None:
        self.orders: dict[str, dict[str, str]] = initial_state["orders"]
        self.transferred = False

    @tool
    def find_orders(self, email: str) -> dict[str, dict[str, str]]:
        """Lists a customer's orders, by their ids."""
        return {key: order for key, order in self.orders.items() if order["email"] == email}

    @tool
    def cancel_order(self, order_id: OrderId) -> str:
        """Cancels an order that has not been shipped."""
        self._open_order(order_id)["status"] = "cancelled"
        return "Cancelled."

    @tool
    def change_address(self, order_id: OrderId, address: str) -> str:
        """Changes the delivery address of an order that has not been shipped."""
        self._open_order(order_id)["address"] = address
        return "Changed."

    @tool
    def transfer_to_a_person(self) -> EndConversation:
        """Hands the customer to a person, for anything that the other tools cannot do."""
        self.transferred = True
        return EndConversation("Transferred.")

    def state(self) -> dict[str, Any]:
        return {"orders": self.orders, "transferred": self.transferred}

    def _open_order(self, order_id: str) -> dict[str, str]:
        if order_id not in self.orders:
            raise ToolError(f"there is no order {order_id}")
        if self.orders[order_id]["status"] != "open":
            raise ToolError(f"order {order_id} is already {self.orders[order_id]['status']}")
        return self.orders[order_id]
