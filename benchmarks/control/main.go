// Command control times how long a switch takes to reach three nodes, and the admin
// API to answer: at rest, and while wrk overloads the node that is told to switch.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	edge        = process.EdgeFlag()
	flips       = flag.Int("flips", 30, "how often the switch is set in each case")
	connections = flag.Int("connections", 2000, "connections that wrk keeps busy")
)

const password = "benchmark"

// The origin takes 50 calls a second, so nearly all of the load is shed.
const config = `error_log stderr crit; http { access_log off;
	store main redis://127.0.0.1:%d; fleet main name=n@PORT@; switch calm; limit_resource;
	upstream shop { server 127.0.0.1:@PORT@; bulkhead max=10 queue=100; }
	server { listen 127.0.0.1:@PORT@ backlog=4096;
		location /edge/ { admin users=users; }
		location = /is { priority critical; return 200 $edge_switch_calm; }
		location = /origin { priority critical; echo_sleep 0.2; echo ok; }
		location / { fallback text=busy; proxy_pass http://shop/origin; } } }`

func main() { process.Main("control", run) }

func run(ctx context.Context) error {
	dir, remove, err := process.Workspace(ctx, "", edge)
	if err != nil {
		return err
	}
	defer remove()
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err != nil {
		return err
	}
	redis, err := process.Start(dir, map[string]string{
		"redis.conf": "port @PORT@\nbind 127.0.0.1\nsave \"\"\n",
	}, func(prefix string) *exec.Cmd {
		return process.Command(ctx, "redis-server", filepath.Join(prefix, "redis.conf"))
	})
	if err != nil {
		return err
	}
	defer redis.Stop()
	var nodes []string
	for range 3 {
		files := map[string]string{
			"edge.conf": fmt.Sprintf(config, redis.Port), "users": "ops:operator:" + string(hash),
		}
		node, err := process.Start(dir, files, func(prefix string) *exec.Cmd {
			return process.Command(ctx, *edge, "-p", prefix, "-c", "edge.conf")
		})
		if err != nil {
			return err
		}
		defer node.Stop()
		nodes = append(nodes, fmt.Sprintf("http://127.0.0.1:%d", node.Port))
	}

	fmt.Println("| | first login | API: median, worst | all three nodes: median, worst |\n| --- | --- | --- | --- |")
	if err := measure("at rest", nodes, nodes[1]); err != nil {
		return err
	}
	loading, unload := context.WithCancel(ctx)
	wrk := process.Command(loading, "wrk", "-t1", "-d40s", fmt.Sprint("-c", *connections), nodes[0]+"/")
	err = wrk.Start()
	defer func() {
		unload()
		_ = wrk.Wait()
	}()
	if err != nil {
		return err
	}
	time.Sleep(2 * time.Second)
	return measure("overloaded", nodes, nodes[0])
}

// measure gives its overrides to a node that has not seen the user yet.
func measure(name string, nodes []string, admin string) error {
	var answered, reached []time.Duration
	for i := range *flips + 1 {
		now, err := call(http.MethodGet, admin+"/is", "")
		if err != nil {
			return err
		}
		began := time.Now()
		state := map[string]string{"0": "on", "1": "off"}[now]
		if _, err := call(http.MethodPut, admin+"/edge/api/switches/calm", `{"state": "`+state+`"}`); err != nil {
			return err
		}
		answered = append(answered, time.Since(began))
		for _, node := range nodes {
			for is := now; is == now; time.Sleep(time.Millisecond) {
				is, err = call(http.MethodGet, node+"/is", "")
				if err != nil || time.Since(began) > client.Timeout {
					return errors.Join(err, fmt.Errorf("the switch did not reach %s", node))
				}
			}
		}
		reached = append(reached, time.Since(began))
		time.Sleep(time.Duration(i*37%200) * time.Millisecond) // out of step with the nodes' polling
	}
	fmt.Printf("| %s | %d ms | %s | %s |\n",
		name, answered[0].Milliseconds(), spread(answered[1:]), spread(reached[1:]))
	return nil
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("%d ms, %d ms", times[len(times)/2].Milliseconds(), times[len(times)-1].Milliseconds())
}

// Each call has a new connection, as edge ctl's have.
var client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func call(method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth("ops", password)
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return string(text), err
}
