// Shows one slide at a time, scaled to the window. The URL's fragment is the slide's number.
"use strict";

const MIN_HEIGHT = 540; // In pixels. A shorter slide is scaled as if it had this height.
const MAX_HEIGHT = 900; // A taller slide scrolls.
const slides = [...document.querySelectorAll("main > section")];
let currentIndex = 0;

function fitSlide() {
  const slide = slides[currentIndex], article = slide.querySelector("article");
  const height = Math.min(Math.max(article.offsetHeight, MIN_HEIGHT), MAX_HEIGHT);
  const scale = Math.min(slide.clientWidth / article.offsetWidth, slide.clientHeight / height);
  const left = (slide.clientWidth - scale * article.offsetWidth) / 2;
  article.style.transform = `translateX(${left}px) scale(${scale})`;
  // A transform does not change the layout, so the margin corrects the scrollable height.
  article.style.marginBottom = `${Math.floor((scale - 1) * article.offsetHeight)}px`;
}

function showSlide(index) {
  currentIndex = Math.min(Math.max(index, 0), slides.length - 1);
  for (const slide of slides) {
    slide.inert = !slide.classList.toggle("current", slide === slides[currentIndex]);
  }
  document.querySelector("#position").value = `${currentIndex + 1} / ${slides.length}`;
  history.replaceState(null, "", `#${currentIndex + 1}`);
  fitSlide();
}

function showNext() {
  const fragment = slides[currentIndex].querySelector(".fragment:not(.shown)");
  if (fragment) fragment.classList.add("shown");
  else showSlide(currentIndex + 1);
}

function showPrevious() {
  const fragment = [...slides[currentIndex].querySelectorAll(".fragment.shown")].at(-1);
  if (fragment) fragment.classList.remove("shown");
  else showSlide(currentIndex - 1);
}

function showSlideInUrl() {
  showSlide((parseInt(location.hash.slice(1)) || currentIndex + 1) - 1);
}

function toggleNotes() {
  document.querySelector("#notes").ariaPressed = document.body.classList.toggle("with-notes");
  fitSlide();
}

const KEY_ACTIONS = {
  ArrowRight: showNext, PageDown: showNext, " ": showNext,
  ArrowLeft: showPrevious, PageUp: showPrevious,
  Home: () => showSlide(0), End: () => showSlide(slides.length - 1),
  n: toggleNotes, N: toggleNotes,
};

function handleKey(event) {
  const activatesControl = event.key === " " && event.target.closest("summary, button");
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
  if (activatesControl || hasModifier || !KEY_ACTIONS[event.key]) return;
  event.preventDefault();
  KEY_ACTIONS[event.key]();
}

// Equations and figures are measured while they are drawn, so no slide is scaled before that.
if (slides.length) MathJax.Hub.Queue(() => {
  addEventListener("keydown", handleKey);
  addEventListener("hashchange", showSlideInUrl);
  addEventListener("resize", fitSlide);
  document.addEventListener("toggle", fitSlide, {capture: true}); // a quiz's feedback
  document.querySelector("#next").onclick = showNext;
  document.querySelector("#previous").onclick = showPrevious;
  document.querySelector("#notes").onclick = toggleNotes;
  showSlideInUrl();
});
