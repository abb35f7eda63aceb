// Package demo defines the demo mesh: [Nexus], where peers meet, and [Vault],
// [Bank] and [Oracle], which serve seeded synthetic tables, the first two under the
// private policy and the last in the open. Start at [StartMesh]
// for all four in one process, or [Node.Main] for one alone. The generators
// ([Patients], [Accounts], [NewMarket]) also work on their own.
package demo

import (
	"context"
	"log/slog"
	"time"

	"github.com/liop/liop/shared/server"
)

// NexusURL is where the demo's Nexus answers, and so where an agent looks by default.
const NexusURL = "http://127.0.0.1:13000"

// A Node is the definition of one demo node.
type Node struct {
	Name string
	// Tool is empty for the Nexus, which has no table.
	Tool string
	// Token is published, and opens nothing but this node. A node without one is public.
	Token string
	// Ports are the node's place in the demo mesh.
	Ports Ports

	// load adds the node's table. Whatever it leaves running stops with ctx.
	load func(ctx context.Context, s *server.Server, tool string, rows int, log *slog.Logger) error
}

// Ports are the TCP ports of a node. Zero takes a free one.
type Ports struct {
	HTTP, Libp2p, GRPC uint16
}

// The demo nodes.
var (
	Nexus = &Node{Name: "Nexus", Ports: Ports{HTTP: 13000, Libp2p: 13001}}
	Vault = &Node{
		Name: "Vault", Tool: "Analyze_Synthetic_Medical_Records", Token: "vault-local-test-token",
		Ports: Ports{HTTP: 13013, Libp2p: 13003, GRPC: 13011}, load: loadPatients,
	}
	Bank = &Node{
		Name: "Bank", Tool: "Analyze_Synthetic_Bank_Transactions", Token: "bank-local-test-token",
		Ports: Ports{HTTP: 13014, Libp2p: 13004, GRPC: 13021}, load: loadAccounts,
	}
	Oracle = &Node{
		Name: "Oracle", Tool: "Analyze_HFT_Market_Data",
		Ports: Ports{HTTP: 13015, Libp2p: 13005, GRPC: 13031}, load: loadMarket,
	}
)

// DataNodes returns the nodes that have a table.
func DataNodes() []*Node { return []*Node{Vault, Bank, Oracle} }

// tableSeed is fixed, so that the rows are the same at every start.
const tableSeed = 1

func loadPatients(ctx context.Context, s *server.Server, tool string, rows int, _ *slog.Logger) error {
	_, err := s.AddTable(ctx, "patients", Patients(rows, tableSeed), &server.TableOptions{
		Policy:      server.Private,
		Tool:        tool,
		Description: "Synthetic medical records, one row per patient.",
		Identifiers: []string{"id", "name", "email"},
		Dictionary: map[string]string{
			"age":         "years",
			"sex":         "F or M",
			"bloodType":   "ABO group and Rh sign, such as O+",
			"condition":   "main diagnosis, or Healthy",
			"riskScore":   "clinical risk, from 0 to 1",
			"bmi":         "body mass index; null if not measured",
			"smoker":      "whether the patient smokes",
			"lastVisit":   "date, YYYY-MM-DD",
			"medications": "names of current drugs; may be empty",
		},
	})
	return err
}

func loadAccounts(ctx context.Context, s *server.Server, tool string, rows int, _ *slog.Logger) error {
	_, err := s.AddTable(ctx, "accounts", Accounts(rows, tableSeed), &server.TableOptions{
		Policy:      server.Private,
		Tool:        tool,
		Description: "Synthetic bank accounts, one row per account, each with its recent transactions.",
		Identifiers: []string{"id", "accountHolder"},
		Dictionary: map[string]string{
			"accountType":  "Checking, Savings or Investment",
			"balance":      "in the account's currency; negative if overdrawn",
			"currency":     "ISO 4217 code",
			"openedYear":   "year of opening",
			"transactions": "date is YYYY-MM-DD; amount is negative for spending; description is the category",
		},
	})
	return err
}

// marketPeriod is how often the Oracle's window moves on.
var marketPeriod = 10 * time.Second

func loadMarket(ctx context.Context, s *server.Server, tool string, rows int, log *slog.Logger) error {
	market := NewMarket(rows, tableSeed)
	dataset, err := s.AddTable(ctx, "ticks", market.Table(), &server.TableOptions{
		Policy:      server.Open,
		Tool:        tool,
		Description: "Synthetic market ticks for eight tickers, oldest first, in a window that moves every 10 seconds.",
		Dictionary: map[string]string{
			"timestamp": "time of the trade, ISO 8601 in UTC",
			"ticker":    "four-letter symbol",
			"price":     "price of the trade",
			"bid":       "best offer to buy at that moment",
			"ask":       "best offer to sell at that moment",
			"volume":    "shares traded",
			"side":      "buy or sell",
		},
	})
	if err != nil {
		return err
	}
	ticker := time.NewTicker(marketPeriod)
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			market.Advance(max(1, rows/100))
			if err := dataset.Replace(ctx, market.Table()); err != nil && ctx.Err() == nil {
				log.Error("the market window did not move", "error", err)
			}
		}
	}()
	return nil
}
