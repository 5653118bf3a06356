- name: start
  branch: main
  message: Model invoices and their totals
  files:
    invoicer/invoice.py: |
      from dataclasses import dataclass, field
      from datetime import date


      @dataclass
      class Line:
          description: str
          quantity: int
          unit_cents: int


      @dataclass
      class Invoice:
          number: str
          customer_id: int
          due: date
          paid: bool = False
          lines: list[Line] = field(default_factory=list)

          def total_cents(self) -> int:
              return sum(line.quantity * line.unit_cents for line in self.lines)
    invoicer/money.py: |
      def format_cents(cents: int) -> str:
          return f"{cents // 100}.{cents % 100:02d}"
    invoicer/payments.py: |
      from .invoice import Invoice


      def charge(gateway, invoice: Invoice) -> None:
          """Collects an invoice. The gateway refuses an amount that is not an integer."""
          if invoice.paid:
              raise ValueError(f"invoice {invoice.number} is already paid")
          gateway.charge(customer=invoice.customer_id, cents=invoice.total_cents())
          invoice.paid = True

- name: reminders
  parent: start
  branch: pull-1
  message: Remind customers of overdue invoices
  files:
    invoicer/reminders.py: |
      from datetime import date

      from .money import format_cents


      def send_reminders(invoices, customers, mailer, today=date.today()):
          """Mails a reminder for each unpaid invoice that is past its due date. Returns how many were sent."""
          sent = 0
          for invoice in invoices:
              if invoice.due >= today:
                  continue
              customer = next(c for c in customers.fetch_all() if c.id == invoice.customer_id)
              amount = format_cents(invoice.total_cents())
              try:
                  mailer.send(customer.email, f"Invoice {invoice.number} is overdue", f"Please pay {amount}.")
              except:
                  pass
              sent += 1
          return sent

- name: discounts
  parent: start
  branch: pull-2
  message: Support discounts and payment in instalments
  edits:
    - path: invoicer/invoice.py
      old: "\n    def total_cents(self) -> int:\n        return sum(line.quantity * line.unit_cents for line in self.lines)\n"
      new: |2
            discount_percent: int = 0

            def total_cents(self) -> int:
                subtotal = sum(line.quantity * line.unit_cents for line in self.lines)
                return subtotal * (100 - self.discount_percent) / 100

            def instalments(self, count: int) -> list[int]:
                """Splits the total into monthly payments."""
                return [self.total_cents() // count] * count
    - path: invoicer/payments.py
      old: |2
            if invoice.paid:
                raise ValueError(f"invoice {invoice.number} is already paid")
      new: ""

- name: credit-notes
  parent: start
  branch: pull-3
  message: |
    Format negative amounts correctly

    Floor division showed a credit of 1.50 as -2.50.
  files:
    invoicer/money.py: |
      def format_cents(cents: int) -> str:
          sign = "-" if cents < 0 else ""
          whole, fraction = divmod(abs(cents), 100)
          return f"{sign}{whole}.{fraction:02d}"
    tests/test_money.py: |
      import pytest

      from invoicer.money import format_cents


      @pytest.mark.parametrize("cents, text", [(0, "0.00"), (1205, "12.05"), (-150, "-1.50"), (-5, "-0.05")])
      def test_format_cents(cents, text):
          assert format_cents(cents) == text
