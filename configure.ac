AC_PREREQ([2.69])
AC_INIT([gpuheap], [0.2.0])
AC_CONFIG_SRCDIR([src/base/options.c])
AC_CONFIG_AUX_DIR([m4/build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_AWK
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
AC_PROG_LN_S
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([debug],
  [AS_HELP_STRING([--enable-debug], [assert the order of locks and the pool's invariants])])
AS_IF([test "x$enable_debug" = xyes], [CPPFLAGS="$CPPFLAGS -DGPUHEAP_DEBUG"])

GPUHEAP_CUDA

dnl The library loads libunwind at run time, so only its header is needed here.
AC_CHECK_HEADER([libunwind.h], [], [AC_MSG_ERROR([libunwind.h not found: install libunwind-dev])])

PKG_CHECK_MODULES([COMMAND], [sqlite3 >= 3.26 libdw libelf glib-2.0 >= 2.56 jansson liblzma])
AC_CHECK_LIB([iberty], [cplus_demangle], [:],
  [AC_MSG_ERROR([libiberty not found: install libiberty-dev or binutils-devel])])
COMMAND_LIBS="$COMMAND_LIBS -liberty -lm"
GPUHEAP_REPORT

PKG_CHECK_MODULES([CHECK], [check >= 0.13], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "x$have_check" = xyes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
