from contextvars import ContextVar

customer = ContextVar("customer", default=None)


class Customer:
    def capture(self):
        return customer.get()

    def scope(self, captured):
        return captured
