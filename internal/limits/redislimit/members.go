package redislimit

import (
	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/durable"
)

// members is windows of distinct values.
type members struct{ *Limiter }

func (members) maxBatch(*bucket.Request) int64 { return 0 }

func (m members) take(req *bucket.Request, le *lease, _ int64) (reply, error) {
	le.claim = &durable.Claim{Key: durable.DigestOf(req.Key), Value: durable.DigestOf(req.Value)}
	message, err := m.run(le.key, m.takeArguments(req, le)...)
	if err != nil {
		return reply{}, err
	}
	return parseReply(message)
}

// takeArguments are those of members.lua, for the lease's claim.
func (l *Limiter) takeArguments(req *bucket.Request, le *lease) []any {
	return []any{
		"take", string(le.claim.Value.Bytes()), string(le.claim.ID.Bytes()), l.Window, l.lifetime(),
		req.Cost, min(req.Max, 1<<53), le.membersVersion, le.maxMembers,
	}
}

func (l *Limiter) lifetime() string {
	if l.Algorithm == bucket.Fixed {
		return "fixed"
	}
	return "renewed"
}

func (m members) refund(le *lease, _ int64) {
	if le.mark != "" {
		_, _ = m.run(le.key, "give", string(le.claim.Value[:]), "", le.mark)
	}
}

func (m members) visit(key string) error {
	return m.runInBackground(key, "visit", "", "", m.Window, m.lifetime())
}
