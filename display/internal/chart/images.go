package chart

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
)

// A Stack is images of one size, as [Count Channels Height Width]. The channels are
// grey, RGB or RGBA.
type Stack struct {
	Values                         []float32
	Count, Channels, Height, Width int
	Captions                       []string // one for each image, or nil
	Omitted                        int      // further images, which are not drawn
}

// Images returns a figure of images in a grid, their pixels enlarged without blur.
// Values from black to white map to those colours, and NaN is magenta. With 0 columns
// it chooses a number.
func Images(f Frame, s Stack, black, white float64, columns int) *Figure {
	const gap, maxWidth, maxHeight = 4, 760.0, 900.0
	if columns == 0 {
		if columns = s.Count; s.Count > 10 {
			columns = max(8, int(math.Ceil(math.Sqrt(float64(s.Count)))))
		}
		if s.Width > 100 {
			columns = min(columns, 4)
		}
	}
	columns = max(1, min(columns, s.Count))
	rows := (s.Count + columns - 1) / columns
	width, height := maxWidth, maxHeight
	if f.Width > 0 {
		width = float64(f.Width - 20)
	}
	style := new(painter).style(11, text.XCenter, text.YCenter)
	room := vg.Length(math.Floor(min(140, width/float64(columns)-gap)))
	if f.Width > 0 || s.Width > int(room) {
		room = vg.Length(math.Floor(min(width/float64(columns)-gap, max(140, float64(s.Width)))))
	}
	captions := captionLines(s.Captions, within(style, room))
	caption, head, pitch := 0, 14, 0
	for _, lines := range captions {
		caption, pitch = max(caption, 4+13*max(1, len(lines))), max(pitch, int(min(room, widest(style, lines)+6)))
	}
	var remarks []string
	if s.Omitted > 0 {
		remarks = []string{fmt.Sprintf("the first %d of %s", s.Count, grid.Count(int64(s.Count+s.Omitted)))}
	}
	cut := 0
	for _, v := range s.Values {
		if v < float32(black) || v > float32(white) {
			cut++
		}
	}
	remarks = append(remarks, outOfRange(cut)...)
	if f.Title != "" || remarks != nil {
		head += 4 + headingRow*min(2, heading{title: f.Title, remarks: remarks}.rows(420))
	}

	long := float64(max(s.Width, s.Height, 1))
	zoom := max(1, max(72, 240/float64(columns))/long)
	if f.Width > 0 {
		height, zoom = float64(f.Height-head), math.Inf(1)
	}
	zoom = min(zoom, (width/float64(columns)-gap)/float64(s.Width), max(4, height/float64(max(rows, 1))-float64(gap+caption))/float64(s.Height))
	if zoom >= 1 {
		zoom = math.Floor(zoom*2) / 2 // whole pixels of the PNG, so that all are equally wide
	}
	w, h := max(1, int(float64(s.Width)*zoom)), max(1, int(float64(s.Height)*zoom))
	if len(s.Values) == 0 {
		w, h, rows = 0, 0, 0
	}

	summary := fmt.Sprintf("%s, %d×%d pixels, %s", grid.Plural(s.Count, "image"), s.Width, s.Height,
		map[int]string{1: "grey", 3: "RGB", 4: "RGBA"}[s.Channels])
	lines := append([]string{summary}, remarks...)
	if s.Captions != nil {
		g := grid.Grid{}
		for i := 0; i < s.Count; i += columns {
			g.Rows = append(g.Rows, append(make([]string, 0, columns), s.Captions[i:min(i+columns, s.Count)]...)[:columns])
		}
		lines = append(lines, g.Text())
	}
	pitch = max(pitch, w)
	figureWidth := columns*(pitch+gap) + 20
	if head > 14 {
		figureWidth = max(figureWidth, 420)
	}
	above := heading{title: f.Title, remarks: remarks}
	return f.figure(above, figureWidth, rows*(h+gap+caption)+head, f.titled(lines...), func(p *painter) {
		p.heading(above)
		style := p.style(11, text.XCenter, text.YCenter)
		for i := range min(s.Count, rows*columns) {
			task.Current().Poll()
			left, top := p.Min.X+vg.Length(i%columns*(pitch+gap)+(pitch-w)/2), vg.Length(math.Floor(float64(p.Max.Y)))-vg.Length(i/columns*(h+gap+caption))
			area := box(left, top-vg.Length(h), left+vg.Length(w), top)
			img := p.pixels(area)
			for y := range img.Rect.Dy() {
				y0, y1 := span(y, img.Rect.Dy(), s.Height)
				for x := range img.Rect.Dx() {
					x0, x1 := span(x, img.Rect.Dx(), s.Width)
					img.Set(x, y, s.pixel(i, y0, y1, x0, x1, black, white))
				}
			}
			// The outline sets a black image apart from a dark page, and a white from a light.
			p.fill(box(area.Min.X-0.5, area.Min.Y-0.5, area.Max.X+0.5, area.Max.Y+0.5), p.rule)
			p.DrawImage(area, img)
			if captions == nil {
				continue
			}
			for k, line := range captions[i] {
				p.label(style, left+vg.Length(w)/2, area.Min.Y-9-13*vg.Length(k), line)
			}
		}
	})
}

// captionLines breaks each caption into at most three lines that fit.
func captionLines(captions []string, fits func(string) bool) (all [][]string) {
	for _, s := range abridge(captions, func(s string) bool {
		lines := wrap(s, fits)
		return len(lines) <= 3 && !slices.ContainsFunc(lines, func(line string) bool { return !fits(line) })
	}) {
		all = append(all, wrap(s, fits))
	}
	return all
}

// pixel averages a block of image i.
func (s Stack) pixel(i, y0, y1, x0, x1 int, black, white float64) color.NRGBA {
	levels := [4]uint8{3: 0xff}
	for c := range s.Channels {
		plane, sum := s.Values[(i*s.Channels+c)*s.Height*s.Width:], 0.0
		for y := y0; y < y1; y++ {
			for _, v := range plane[y*s.Width+x0 : y*s.Width+x1] {
				sum += float64(v)
			}
		}
		u := (sum/float64((y1-y0)*(x1-x0)) - black) / (white - black)
		if math.IsNaN(u) {
			return color.NRGBA{0xff, 0, 0xff, 0xff}
		}
		levels[c] = uint8(max(0, min(u, 1))*255 + 0.5)
	}
	if s.Channels == 1 {
		levels[1], levels[2] = levels[0], levels[0]
	}
	return color.NRGBA{levels[0], levels[1], levels[2], levels[3]}
}
