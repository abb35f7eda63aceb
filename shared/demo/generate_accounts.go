package demo

import "github.com/liop/liop/shared/table"

var (
	accountTypes = []struct {
		name            string
		logBalance      float64
		maxTransactions int
	}{{"Checking", 7.8, 7}, {"Savings", 9.2, 5}, {"Investment", 10.6, 3}}
	accountTypeShares = []float64{55, 33, 12}

	currencies     = []string{"USD", "EUR", "GBP", "JPY"}
	currencyShares = []float64{55, 25, 12, 8}

	expenses = []struct {
		description string
		typical     float64
	}{{"Groceries", 60}, {"Utility Bill", 120}, {"ATM Withdrawal", 150}, {"Online Transfer", 400}, {"Rent", 1100}}
)

// Accounts returns synthetic bank accounts, the same ones for the same seed.
// The balance grows with the account's type and age, checking accounts are the
// busiest, and richer holders earn and spend more. The currency drives nothing.
func Accounts(rows int, seed uint64) *table.Table {
	s, b := newSampler(seed), table.NewBuilder()
	var (
		id, holder, accountType   = b.Column("id"), b.Column("accountHolder"), b.Column("accountType")
		balance, currency, opened = b.Column("balance"), b.Column("currency"), b.Column("openedYear")
		transactions              = b.Column("transactions")
		item                      = transactions.Items()
		date, amount, description = item.Field("date"), item.Field("amount"), item.Field("description")
	)
	return generate(b, rows, func(i int) {
		kind := accountTypes[s.pick(accountTypeShares)]
		year := float64(2005 + s.IntN(21))
		wealth := s.normal(0.05*(2015-year), 0.95)

		id.TextBytes(s.serial("ACC-", i, 7, ""))
		holder.TextBytes(s.fullName())
		accountType.Text(kind.name)
		balance.Number(roundTo(s.logNormal(kind.logBalance+wealth, 0.1)-400, 2))
		currency.Text(currencies[s.pick(currencyShares)])
		opened.Number(year)
		for range s.IntN(kind.maxTransactions + 1) {
			date.Text(s.day())
			if s.chance(0.2) {
				amount.Number(roundTo(s.logNormal(7.7+0.25*wealth, 0.3), 2))
				description.Text("Payroll Deposit")
			} else {
				expense := expenses[s.IntN(len(expenses))]
				amount.Number(-roundTo(expense.typical*s.logNormal(0.2*wealth, 0.45), 2))
				description.Text(expense.description)
			}
			item.EndObject()
		}
		transactions.EndList()
	})
}
