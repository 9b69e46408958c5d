// Package browsertest drives a headless Chromium against a test's server. [Open] returns a [Tab], which navigates,
// clicks and reads the page. The world must be on real time.
package browsertest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/installed"
)

// stepTimeout is for one step, on a busy machine.
const stepTimeout = time.Minute

// Tab is a page in a browser of its own, which ends with the test and can reach only loopback.
type Tab struct {
	// Host is the real address of the world's port 80.
	Host string

	w   *edgetest.World
	ctx context.Context

	mu     sync.Mutex
	errors []string
}

// Open starts a browser. Without one the test is skipped, or fails under CI.
func Open(w *edgetest.World) *Tab {
	w.Helper()
	program := installed.Program(w.TB, "chromium", "google-chrome")
	ctx, stop := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(stepTimeout),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("ignore-certificate-errors", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")))
	w.Cleanup(stop)
	w.Must(chromedp.Do(ctx))
	tab := &Tab{Host: w.Bridge(), w: w, ctx: ctx}
	console := chromedp.Console(ctx)
	go func() {
		for message, err := range console {
			if err == nil && (message.Type == chromedp.ConsoleError || message.IsException()) {
				tab.mu.Lock()
				tab.errors = append(tab.errors, message.Text+" "+message.URL)
				tab.mu.Unlock()
			}
		}
	}()
	return tab
}

func run[T any](t *Tab, what string, action chromedp.Action[T]) T {
	t.w.Helper()
	ctx, done := context.WithTimeout(t.ctx, stepTimeout)
	defer done()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		t.w.Fatalf("%s: %v; the console has %q", what, err, t.Errors())
	}
	return value
}

// Go opens a URL.
func (t *Tab) Go(url string) {
	t.w.Helper()
	run(t, url, chromedp.Navigate(url))
}

// Click clicks what a CSS selector finds, once it is there.
func (t *Tab) Click(selector string) {
	t.w.Helper()
	run(t, selector, chromedp.Click(chromedp.CSS(selector)))
}

// Type types into a field.
func (t *Tab) Type(selector, text string) {
	t.w.Helper()
	run(t, selector, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Eval returns the value of some JavaScript, as text.
func (t *Tab) Eval(expression string) string {
	t.w.Helper()
	return run(t, expression, chromedp.Evaluate[string]("String("+expression+")"))
}

// Await waits, through any navigation, until what a selector finds shows a text.
func (t *Tab) Await(selector, text string) {
	t.w.Helper()
	ctx, done := context.WithTimeout(t.ctx, stepTimeout)
	defer done()
	read := chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector))
	for last := ""; !strings.Contains(last, text); time.Sleep(25 * time.Millisecond) {
		if shown, err := chromedp.Run(ctx, read); err == nil {
			last = shown
		} else if ctx.Err() != nil {
			t.w.Fatalf("%s shows %q, want %q; the console has %q", selector, last, text, t.Errors())
		}
	}
}

// Screen sets the window's size, and the scheme that the user prefers: light or dark.
func (t *Tab) Screen(width, height int64, scheme string) {
	t.w.Helper()
	run(t, "resizing", chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	t.w.Must(err)
}

// Errors returns the page's exceptions, failed requests and breaches of its security policy.
func (t *Tab) Errors() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.errors
}
