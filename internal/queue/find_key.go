package queue

import (
	"cmp"
	"context"
)

// FindKey implements [registry.Queue].
func (z *Zone) FindKey(ctx context.Context, waiting bool, is func(key string) bool) (string, error) {
	if waiting {
		return z.findWaitingKey(ctx, is)
	}
	for skip := 0; ; skip += operatorBatch {
		entries, err := z.Store.DeadLetters(skip, operatorBatch)
		for _, e := range entries {
			if is(e.Key) {
				return e.Key, nil
			}
		}
		err = cmp.Or(err, ctx.Err())
		if err != nil || len(entries) < operatorBatch {
			return "", err
		}
	}
}

func (z *Zone) findWaitingKey(ctx context.Context, is func(key string) bool) (string, error) {
	for from := ""; ; {
		lines, err := z.Store.Heads(from, operatorBatch, 1)
		for _, line := range lines {
			if is(line.Key) {
				return line.Key, nil
			}
			from = line.Key + "\x00"
		}
		err = cmp.Or(err, ctx.Err())
		if err != nil || len(lines) == 0 {
			return "", err
		}
	}
}
