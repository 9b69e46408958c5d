package redis_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/testkit/loopback"
	"github.com/edge/edge/internal/testkit/redistest"
)

// answerWith has Redis give an error in these words.
func (n *node) answerWith(text string) error {
	_, err := n.Run(rueidis.NewLuaScript("return {err = ARGV[1]}"), nil, []string{text})
	return err
}

func TestErrorsAreUnderstoodAsRedis6WrapsThem(t *testing.T) {
	n := newNode(t)
	n.start(redistest.Start(t).URL() + " timeout=10s")
	const script = "ERR Error running script (call to f_0a1b): @user_script:7: "
	for _, code := range []string{"READONLY", "OOM", "LOADING", "MASTERDOWN", "MISCONF", "BUSY", "NOREPLICAS"} {
		for _, wrapping := range []string{"", script, script + "@user_script: 7: -"} {
			n.recovers()
			text := wrapping + code + " no work"
			if err := n.answerWith(text); !redis.NeverRan(err) {
				t.Errorf("the script may have run: %v", err)
			}
			redistest.Eventually(t, "the store is away for "+text, func() bool {
				return strings.Contains(n.Logged(), "is unavailable: "+strings.TrimPrefix(text, "ERR "))
			})
		}
	}
	n.recovers()
	if err := n.answerWith(script + "WRONGTYPE no hash: OOM"); redis.NeverRan(err) || !n.Healthy() {
		t.Errorf("it was taken for an outage: %v", err)
	}
}

func TestEveryFailureIsLoggedAndCounted(t *testing.T) {
	n := newNode(t)
	server := redistest.Start(t, "user default on nopass ~* resetchannels +@all")
	n.Start("store s "+server.URL()+" timeout=10s;", "location / { metrics; }")
	n.recovers()
	for range 3 {
		_ = n.answerWith("WRONGTYPE no hash")
	}
	if body := n.Get("/").Body; !strings.Contains(body, `edge_store_failures_total{store="s"} 3`) {
		t.Errorf("the metrics are %s", body)
	}
	if lines := strings.Count(n.Logged(), `a call to store "s" failed: WRONGTYPE`); lines != 1 {
		t.Errorf("the log has %d lines for it", lines)
	}
	ctx, unsubscribe := context.WithCancel(t.Context())
	var listener sync.WaitGroup
	listener.Go(func() { n.Subscribe(ctx, "news", func(string) {}) })
	redistest.Eventually(t, "the refusal is logged", func() bool {
		return strings.Contains(n.Logged(), "subscription: NOPERM")
	})
	unsubscribe()
	listener.Wait()

	failed := n.Counts().Failed
	server.Kill()
	redistest.Eventually(t, "probes are counted", func() bool { return n.Counts().Failed > failed+1 })
	if err := n.write(); !errors.Is(err, redis.ErrUnavailable) || n.Counts().Skipped == 0 {
		t.Errorf("got %v, and %+v", err, n.Counts())
	}
}

func TestASubscriptionDoesNotLimitAnswers(t *testing.T) {
	n := newNode(t)
	server := redistest.Start(t, "client-output-buffer-limit pubsub 64kb 0 0")
	n.start(server.URL() + " timeout=10s")
	n.recovers()
	go n.Subscribe(t.Context(), "news", func(string) {})
	redistest.Eventually(t, "it listens", func() bool { return server.Command("publish", "news", "sale") == "1" })
	_, err := n.Run(rueidis.NewLuaScript("return string.rep('x', 1e6)"), nil, nil)
	n.Must(err)
}

func TestLargeValuesTakeTurns(t *testing.T) {
	n := newNode(t)
	n.start(redistest.Start(t).URL())
	release, err := n.Reserve(8<<20, time.Minute)
	n.Must(err)
	if _, err := n.Reserve(redis.SmallValue, 0); err != nil {
		t.Errorf("a small value got %v", err)
	}
	if _, err := n.Reserve(redis.SmallValue+1, time.Millisecond); !redis.NeverRan(err) {
		t.Errorf("a second large value got %v", err)
	}
	n.WantLogged("too many large values")
	release()
	for range 2 {
		_, err = n.Reserve(1<<20, time.Minute)
		n.Must(err)
	}
}

func TestDeadSeedsAndReplicasDoNotDisturbACluster(t *testing.T) {
	n := newNode(t)
	cluster := redistest.Cluster(t)
	replica := cluster.AddReplica(t, "any")
	url := cluster.URL
	for range 20 {
		url += "&addr=127.0.0.1:" + loopback.ReservePort(t)
	}
	redistest.Eventually(t, "the replica is listed", func() bool {
		return cluster.Servers[0].Command("-c", "set", "any", "") == "OK" &&
			strings.Contains(cluster.Servers[0].Command("cluster", "slots"), replica.Port)
	})
	n.start(url + " timeout=10s")
	n.recovers()
	replica.Kill()
	before := n.Counts().Failed
	heard := make(chan string, 1000)
	go n.Subscribe(t.Context(), "news", func(message string) { heard <- message })
	for end := time.Now().Add(2500 * time.Millisecond); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		found := map[string]int{}
		n.Must(n.Scan(t.Context(), n.Prefix+"[0-9]*", func(keys []string) error {
			for _, key := range keys {
				found[key]++
			}
			return nil
		}))
		for i := range 20 {
			if times := found[n.Prefix+strconv.Itoa(i)]; times != 1 {
				t.Fatalf("key %d was found %d times", i, times)
			}
		}
	}
	redistest.Eventually(t, "a message arrives", func() bool {
		return cluster.Servers[0].Command("publish", "news", "sale") != "" && len(heard) > 0
	})
	if n.Counts().Failed != before {
		t.Errorf("calls have failed: %s", n.Logged())
	}
}
